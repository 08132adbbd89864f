# yaml-language-server: $schema=shmake.schema.json
# How long must a crack in a jacket be before its vibration gives it away? The probability of detection at a fixed
# false-alarm rate, on sea states that the detector has never seen. Results: docs/studies/jacket-sweep.md.
#
#   shmake run pipelines/jacket-sweep.yaml --set seas=30 --set 'lengths=[0.01,1]' --set false_alarms=0.2
seed: 1
params:
  lengths: [0.01, 0.25, 0.5, 0.75, 1]       # around the member, in metres; all but the first run through its wall
  seas: 100                 # independent sea states of each case
  duration: 1200
  epochs: 30
  false_alarms: 0.05
  waves:
    - waves: {height: 8, period: 7.4, gamma: 3.3}
    - waves: {height: 12.8, period: 13, gamma: 3.3, direction: 90}

stages:
  # The most stressed welded joint, C0: in its brace, which is the hot spot, and in the pile below it.
  jacket:
    kind: structure
    jacket: {piles: 4}
    design_load: ${waves}
    cases:
      intact: {labels: {site: none}}
      brace:  {labels: {site: brace}, damage: {crack: {at: {hot_spot: 5}, length: "${lengths}"}}}
      pile:   {labels: {site: pile}, damage: {crack: {at: {member: C-pile-C0, joint: C0, angle: 90}, length: "${lengths}"}}}
  records:
    kind: simulate-load
    input: jacket
    load: ${waves}
    sensors: [A1z, B1z, C1z, D1z, A2z, B2z, C2z, D2z, A3z, B3z, C3z, D3z]
    rate: 10
    duration: ${duration}
    repeats: ${seas}
    noise: 1e-5
    scatter: {load: 0.1, direction: 5, temperature: 2, damping: 0.05}
  folds: {kind: split, input: records, stratify: case, folds: 5, validation: 0.3}

  # One detector watches the singular values of the spectra, and so the natural frequencies.
  spectra:  {kind: fdd, input: records, segment: 512, singular_values: 3, band: [0, 4]}
  levels:   {kind: normalize, input: spectra, method: log}
  spectrum: {kind: train, input: levels, split: folds, target: case, model: caisson-cnn, epochs: "${epochs}", patience: 15}

  # The other watches how the sensors move against each other: it mixes them at each instant, and averages over time.
  windows: {kind: window, input: records, length: 1000}
  even:    {kind: normalize, input: windows, method: zscore}
  mixer:
    kind: train
    input: even
    split: folds
    target: case
    model:
      - conv: {filters: 16, kernel: 1}
      - batch-norm
      - conv: {filters: 32, kernel: 1}
      - batch-norm
      - relu
      - global-average-pool
      - batch-norm
      - dense: 32
      - relu
    learning_rate: 0.003
    epochs: ${epochs}
    patience: 15
    plateau: 3
  shape: {kind: ensemble, input: mixer, per: [record, fold]}

  detection: {kind: pod, input: [spectrum, shape], healthy: intact, false_alarms: "${false_alarms}", by: [site, size]}
