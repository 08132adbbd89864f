# yaml-language-server: $schema=shmake.schema.json
# Where was the hull struck? After "Impact Load Localization Based on Multi-Scale Feature Fusion Convolutional
# Neural Network", on a simulated stern. Results and departures: docs/studies/stern.md.
#
#   shmake run pipelines/stern.yaml scores        the main result
#   shmake run pipelines/stern.yaml --set 'points=[P*.1n, P*.2n]' --set sensors='S1*n' --set epochs=3 --set ablation_epochs=1
seed: 1
params:
  points: P*n               # 17 areas of 5 points, struck along the hull's normal
  strikes: 3
  sensors: S*n              # 94
  band: 1500                # the grillage holds to about 1.2 kHz
  epochs: 100
  ablation_epochs: 100
  # The comparators are `msff-cnn` with fewer branches.
  single_scale:
    - conv: {filters: 16, kernel: 16, padding: same}
    - batch-norm
    - relu
    - &pool {max-pool: 16}
    - &second {conv: {filters: 32, kernel: 2, padding: same}}
    - batch-norm
    - relu
    - *pool
    - flatten
    - dropout: 0.5
  three_scale:
    - branches:
        - [conv: {filters: 16, kernel: 2, padding: same}, batch-norm, relu, *pool, *second, batch-norm, relu, *pool, flatten]
        - [conv: {filters: 16, kernel: 16, padding: same}, batch-norm, relu, *pool, *second, batch-norm, relu, *pool, flatten]
        - [conv: {filters: 16, kernel: 64, padding: same}, batch-norm, relu, *pool, *second, batch-norm, relu, *pool, flatten]
    - dropout: 0.5

stages:
  hull: {kind: structure, stern: {}, damping: {ratio: 0.01}}
  records:
    kind: simulate-load
    input: hull
    load: {half-sine: {at: "${points}", peak: 2000, length: 0.001, start: 0.03}}
    sensors: ${sensors}
    rate: 13183
    band: ${band}
    duration: 0.3107        # 4,096 samples
    repeats: ${strikes}
    noise: 0.02
    faults: 0.094           # the share of rows that the paper throws out
    scatter: {load: 0.3, length: 0.15, start: 0.001, direction: 5, temperature: 1, damping: 0.05}

  single:   {kind: split-channels, input: records}
  screened: {kind: screen, input: single}
  rows:     {kind: normalize, input: screened, method: zscore}

  # The paper's split puts strikes of one point on both sides. The second holds out whole points.
  by-strike: {kind: split, input: records, stratify: area, test: 0.3}
  by-point:  {kind: split, input: records, by: point, stratify: area, test: 0.3}

  msff:
    kind: train
    input: rows
    split: by-strike
    target: area
    model: msff-cnn
    scale: none
    l2: 0.0001
    batch: 64
    epochs: ${epochs}
  vote:   {kind: ensemble, input: msff, method: vote, per: [record]}
  scores: {kind: evaluate, input: [msff, vote]}

  input-map:   {kind: embed, input: [rows, msff], layer: 0}
  feature-map: {kind: embed, input: [rows, msff]}

  ablations:
    kind: train
    matrix:
      variant:
        reference:    {rows: rows,     split: by-strike, l2: 0.0001, model: msff-cnn}
        new-points:   {rows: rows,     split: by-point,  l2: 0.0001, model: msff-cnn}
        no-zscore:    {rows: screened, split: by-strike, l2: 0.0001, model: msff-cnn}
        no-l2:        {rows: rows,     split: by-strike, l2: 0,      model: msff-cnn}
        single-scale: {rows: rows,     split: by-strike, l2: 0.0001, model: "${single_scale}"}
        three-scale:  {rows: rows,     split: by-strike, l2: 0.0001, model: "${three_scale}"}
    input: ${variant.rows}
    split: ${variant.split}
    target: area
    model: ${variant.model}
    scale: none
    l2: ${variant.l2}
    batch: 64
    epochs: ${ablation_epochs}
  ablation-votes:  {kind: ensemble, input: ablations, method: vote, per: [record]}
  ablation-scores: {kind: evaluate, input: [ablations, ablation-votes]}
