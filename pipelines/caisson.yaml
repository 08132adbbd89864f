# yaml-language-server: $schema=shmake.schema.json
# Scour under a caisson, after "CNN-Based Damage Identification of Submerged Structure-Foundation System
# Using Vibration Data", on a simulation of its rig. docs/studies/caisson.md gives the results.
#
#   shmake run pipelines/caisson.yaml                                        # the paper's full size
#   shmake run pipelines/caisson.yaml scores --set copies=1 --set epochs=10  # a first look
seed: 1
params:
  impacts: 15                 # at each level of scour
  copies: 10                  # of each record at each level of noise
  epochs: 40
  patience: 10
  trained_noise: {noise: {max: 0.05}}
  # The paper scales the singular values itself, so `train` must not.
  views:
    history: {input: history, scale: zscore}
    svd: {input: svd, scale: none}

stages:
  # A rigid block on a bed of springs, fitted to the paper's three spectral peaks and to nothing else.
  caisson:
    kind: structure
    caisson: {}
    damping: {ratio: 0.03}
    cases:                    # the weight removed from the mound, in newtons (the paper's Table 2)
      D0: {labels: {level: 0}}
      D1: {labels: {level: 1}, damage: {scour: {weight: 370}}}
      D2: {labels: {level: 2}, damage: {scour: {weight: 900}}}
      D3: {labels: {level: 3}, damage: {scour: {weight: 1470}}}
      D4: {labels: {level: 4}, damage: {scour: {weight: 1720}}}
      D5: {labels: {level: 5}, damage: {scour: {weight: 1930}}}
      D6: {labels: {level: 6}, damage: {scour: {weight: 2140}}}
      D7: {labels: {level: 7}, damage: {scour: {weight: 2350}}}
  records:                    # swap this stage for `load` to use your own records
    kind: simulate-load
    input: caisson
    load: {half-sine: {at: facey, peak: 2000, length: 0.002, start: 0.3}}
    sensors: [1z, 2z, 2x, 3x, 2y]
    rate: 1000
    duration: 1.5
    repeats: ${impacts}
    noise: 0.0005
    scatter: {load: 0.1, length: 0.05, start: 0.01, direction: 2, temperature: 1, damping: 0.05}
  impacts: {kind: trigger, input: records, before: 100, after: 900}
  # Of 15 impacts a level, 3 are tested on, 2 watched and 10 trained on.
  folds:   {kind: split, input: records, stratify: level, test: 0.2, validation: 0.15}

  # Two views of each noisy record.
  noisy:
    kind: augment-noise
    input: impacts
    levels: {from: 0.01, to: 0.1, step: 0.01}
    copies: ${copies}
  history: {kind: concat-channels, input: noisy}
  spectra: {kind: fdd, input: noisy, segment: 500, window: boxcar, nfft: 4096, band: [0.1, 500]}
  svd:     {kind: normalize, input: spectra, method: log, bounds: [1e-6, 1e-1]}

  # Accuracy against noise, and whether one view beats the other.
  cnn:
    kind: train
    matrix: {view: "${views}"}
    input: ${view.input}
    scale: ${view.scale}
    split: folds
    target: level
    fit_on: ${trained_noise}
    model: caisson-cnn
    batch: 1
    epochs: ${epochs}
    patience: ${patience}
  fused:  {kind: ensemble, input: cnn, over: [view], method: ordinal}
  scores: {kind: evaluate, input: [cnn, fused], by: [noise]}
  t-test:                     # pairs are the test impacts
    kind: compare
    input: ["cnn[view=svd]", "cnn[view=history]"]
    alternative: greater
  t-test-by-noise:            # pairs are the levels of noise, as in the paper
    kind: compare
    input: ["cnn[view=svd]", "cnn[view=history]"]
    alternative: greater
    pair: [noise]
    metric: [accuracy, f1]

  # The paper's order: noise is added to the finished curve, not to the record.
  clean-spectra: {kind: fdd, input: impacts, segment: 500, window: boxcar, nfft: 4096, band: [0.1, 500]}
  clean-svd:     {kind: normalize, input: clean-spectra, method: log, bounds: [1e-6, 1e-1]}
  noisy-svd:
    kind: augment-noise
    input: clean-svd
    levels: {from: 0.01, to: 0.1, step: 0.01}
    copies: ${copies}
  late-noise:
    kind: train
    input: noisy-svd
    scale: none
    split: folds
    target: level
    fit_on: ${trained_noise}
    model: caisson-cnn
    batch: 1
    epochs: ${epochs}
    patience: ${patience}
  late-scores: {kind: evaluate, input: late-noise, by: [noise]}

  # Levels that are never trained on: the paper's three cases (Table 3), then each level in turn.
  quiet:
    kind: select
    matrix: {view: "${views}"}
    input: ${view.input}
    where: ${trained_noise}
  partial:
    kind: train
    matrix:
      view: ${views}
      without: {case-1: [2, 4, 6], case-2: [1, 3, 5, 7], case-3: [1, 2, 5, 6],
                D0: 0, D1: 1, D2: 2, D3: 3, D4: 4, D5: 5, D6: 6, D7: 7}
    input: quiet
    scale: ${view.scale}
    split: folds
    target: level
    fit_on: {level: {not: "${without}"}}
    model: caisson-cnn
    batch: 1
    epochs: ${epochs}
    patience: ${patience}
  partial-fused:  {kind: ensemble, input: partial, over: [view], method: ordinal}
  partial-scores: {kind: evaluate, input: [partial, partial-fused]}
  # One normal curve for each actual level: shmake show pipelines/caisson.yaml curves
  curves: {kind: ensemble, input: partial, over: [view], method: ordinal, per: [level]}
