# yaml-language-server: $schema=shmake.schema.json
# Your own program as a cached stage: own-code.py turns simulated hammer blows into features, and a ridge model
# learns from them. Needs Python with NumPy and pyarrow. docs/commands.md has the rules.
#
#   shmake run pipelines/own-code.yaml
seed: 1
params:
  python: python3

stages:
  caisson:
    kind: structure
    caisson: {}
    damping: {ratio: 0.03}
    cases:
      sound:   {labels: {state: sound}}
      scoured: {labels: {state: scoured}, damage: {scour: {weight: 2400}}}
  records:
    kind: simulate-load
    input: caisson
    load: {half-sine: {at: facey, peak: 2000, length: 0.002, start: 0.05}}
    sensors: [1z, 2y]
    rate: 1000
    duration: 0.5
    repeats: 8
    noise: 0.0005
    scatter: {load: 0.1, length: 0.05, direction: 2, temperature: 1, damping: 0.05}
  folds: {kind: split, input: records, stratify: state, folds: 4}

  features:
    kind: command
    input: records
    run: ["${python}", own-code.py, "{input}", "{output}"]    # runs again when own-code.py changes
    gives: table

  ridge:
    kind: train
    input: features
    features: [kurtosis_*, correlation_*]
    split: folds
    target: state
    model: channel-stats
  scores: {kind: evaluate, input: ridge}
