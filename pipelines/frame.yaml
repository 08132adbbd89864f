# yaml-language-server: $schema=shmake.schema.json
# Tells the state of a model frame from measured vibration, with two views of each record and their ensemble.
# The records lie in one folder per state:
#
#   shmake run pipelines/frame.yaml --set data=/path/to/frame3-adxl345
#
# docs/studies/frame.md describes the data and gives the results.
seed: 1
params:
  data: data/frame

stages:
  records:
    kind: load
    files: ${data}/{state}/*.csv        # {state} becomes a column
    exclude: ["*_164225.csv", "*_165851.csv"]   # these two have garbled rows
    rate: 50
  centred:  {kind: detrend, input: records}
  folds:    {kind: split, input: records, stratify: state, test: 0.25, validation: 0.15}
  windows:  {kind: window, input: centred, length: 512, hop: 256}
  noisy:    {kind: augment-noise, input: windows, levels: [0.05, 0.1, 0.2], copies: 2}
  history:  {kind: concat-channels, input: noisy}
  spectra:  {kind: fdd, input: noisy, segment: 256}
  svd:      {kind: normalize, input: spectra, method: log}
  cnn:
    kind: train
    matrix: {view: [history, svd]}
    input: ${view}
    split: folds
    target: state
    fit_on: {noise: {max: 0.05}}        # train on quiet copies, test on all
    model: caisson-cnn
    epochs: 20
  fused:    {kind: ensemble, input: cnn, over: [view]}
  simple:                               # what the networks have to beat
    kind: train
    matrix: {model: [majority, channel-stats, minirocket]}
    input: noisy
    split: folds
    target: state
    fit_on: {noise: {max: 0.05}}
    model: ${model}
  scores:   {kind: evaluate, input: [cnn, fused, simple], by: [noise]}

  # The sensors' offsets give the state away, which is why `centred` removes them. This shows the shortcut.
  offsets:  {kind: train, input: records, split: folds, target: state, model: channel-stats}
  shortcut: {kind: evaluate, input: [offsets, fused]}
