# How long must a crack in a jacket be before its vibration gives it away? The probability of detection at a fixed
# false-alarm rate, on sea states that the detector has never seen. Results: docs/studies/jacket-sweep.md.
#
#   shmake run pipelines/jacket-sweep.yaml --set seas=30 --set lengths=[0.01,1] --set false_alarms=0.2
seed: 1
params:
  lengths: [0.01, 0.25, 0.5, 0.75, 1]       # around the member, in metres; all but the first run through its wall
  seas: 100                 # independent sea states of each case
  duration: 1200
  epochs: 100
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
  spectra: {kind: fdd, input: records, segment: 512, singular_values: 3, band: [0, 4]}
  levels:  {kind: normalize, input: spectra, method: log}
  folds:   {kind: split, input: records, stratify: case, folds: 5, validation: 0.3}
  network: {kind: train, input: levels, split: folds, target: case, model: caisson-cnn, epochs: "${epochs}", patience: 15}
  detection: {kind: pod, input: network, healthy: intact, false_alarms: "${false_alarms}", by: [site, size]}
