# yaml-language-server: $schema=shmake.schema.json
# How far has the sea scoured the mound under a caisson? Simulates hammer blows at four levels of scour,
# trains networks on two views of them, and scores them on blows that they have not seen. Needs no data.
#
#   shmake run pipelines/quickstart.yaml
#   shmake status pipelines/quickstart.yaml --set epochs=12    # what would a change cost?
seed: 1
params:
  epochs: 8

stages:
  caisson:
    kind: structure
    caisson: {}
    damping: {ratio: 0.03}
    cases:                    # the weight removed from the mound, in newtons
      D0: {labels: {level: 0}}
      D1: {labels: {level: 1}, damage: {scour: {weight: 800}}}
      D2: {labels: {level: 2}, damage: {scour: {weight: 1600}}}
      D3: {labels: {level: 3}, damage: {scour: {weight: 2400}}}
  records:                    # swap this stage for `load` to use your own records
    kind: simulate-load
    input: caisson
    load: {half-sine: {at: facey, peak: 2000, length: 0.002, start: 0.3}}
    sensors: [1z, 2z, 2x, 3x, 2y]
    rate: 1000
    duration: 1.5
    repeats: 12
    noise: 0.0005
    scatter: {load: 0.1, length: 0.05, start: 0.01, direction: 2, temperature: 1, damping: 0.05}

  # A split holds whole records, so no noisy copy of a test record is ever trained on.
  folds:   {kind: split, input: records, stratify: level, folds: 3, validation: 0.2}

  sensors: {kind: select, input: records, channels: [1z, 2z, 2y]}
  centred: {kind: detrend, input: sensors}
  impacts: {kind: trigger, input: centred, before: 50, after: 750}
  noisy:   {kind: augment-noise, input: impacts, levels: [0.05, 0.1, 0.3], copies: 4}
  history: {kind: concat-channels, input: noisy}
  spectra: {kind: fdd, input: noisy, segment: 500, window: boxcar, nfft: 2048, band: [1, 320]}
  svd:     {kind: normalize, input: spectra, method: log}

  cnn:
    kind: train
    matrix: {view: [history, svd], rate: [0.0003, 0.001]}
    input: ${view}
    split: folds
    target: level
    fit_on: {noise: {max: 0.1}}         # train on the quieter copies, test on all
    model: caisson-cnn
    learning_rate: ${rate}
    batch: 4
    epochs: ${epochs}
    patience: 4
  tuned:  {kind: choose, input: cnn, over: [rate]}      # by validation rows alone
  fused:  {kind: ensemble, input: tuned, over: [view]}
  simple:                                               # what the networks have to beat
    kind: train
    matrix: {model: [majority, channel-stats, minirocket]}
    input: noisy
    split: folds
    target: level
    fit_on: {noise: {max: 0.1}}
    model: ${model}
  scores: {kind: evaluate, input: [tuned, fused, simple], by: [noise]}
  t-test: {kind: compare, input: tuned}
