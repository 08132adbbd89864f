# yaml-language-server: $schema=shmake.schema.json
# Pits and cracks in a short steel tube: the experiment of "Multi-Scale CNN for Health Monitoring of Jacket-Type
# Offshore Platforms with Multi-Head Attention Mechanism", simulated. Results and departures: docs/studies/tube.md.
#
#   shmake run pipelines/tube.yaml --set epochs=2 --set duration=6 --set tests=5        a first look
seed: 1
params:
  duration: 30
  tests: 200                # independent pulses of each case
  epochs: 500
  sensors: [1x, 2x, 3x, 4x]
  noise: 0.001

stages:
  # Each pit has a crack 10 mm to its side. The control has the same classes and records, and no damage.
  tube:
    kind: structure
    matrix: {damage: {real: {pit: 0.0025, crack: 0.003}, none: {pit: 0, crack: 0}}}
    tube: {length: 0.3, diameter: 0.102, thickness: 0.005}
    damping: {ratio: 0.01}
    cases:
      E0: {}
      E1:
        damage:
          - &p1 {pit: {at: {near: [0, 0, 0.15]}, diameter: 0.005, depth: "${damage.pit}"}}
          - &c1 {crack: {at: {near: [0, 0, 0.15], angle: 11}, length: 0.01, depth: "${damage.crack}"}}
      E2:
        damage:
          - *p1
          - *c1
          - &p2 {pit: {at: {near: [0, 0, 0.136]}, diameter: 0.005, depth: "${damage.pit}"}}
          - &c2 {crack: {at: {near: [0, 0, 0.136], angle: 11}, length: 0.01, depth: "${damage.crack}"}}
      E3:
        damage:
          - *p1
          - *c1
          - *p2
          - *c2
          - pit: {at: {near: [0, 0, 0.122]}, diameter: 0.005, depth: "${damage.pit}"}
          - crack: {at: {near: [0, 0, 0.122], angle: 11}, length: 0.01, depth: "${damage.crack}"}

  # The paper's protocol: one record of each case, at 1 kHz, whose windows are split at random.
  records:
    kind: simulate-load
    matrix:
      load:
        sine: {sine: {at: shakerx, peak: 50, frequency: 1}}
        pulses: {pulse-train: {at: shakerx, peak: 50, length: 0.002, period: 1, start: 0.03}}
    input: tube
    load: ${load}
    sensors: ${sensors}
    rate: 1000
    duration: ${duration}
    noise: ${noise}
    scatter: {load: 0.05, temperature: 1, damping: 0.05, noise: 0.1}
  windows:  {kind: window, input: records, length: 150}
  shuffled: {kind: split, input: windows, by: window, stratify: case, test: 0.2, validation: 0.15}
  paper: &training
    kind: train
    input: windows
    split: shuffled
    target: case
    model: mscnn-mha
    scale: minmax
    learning_rate: 0.0001
    batch: 16
    epochs: ${epochs}
    patience: 100
    plateau: 20
  paper-scores: {kind: evaluate, input: paper}

  # The paper's comparators.
  rivals:
    <<: *training
    matrix: {network: [cnn, mscnn]}
    input: windows[damage=real]
    split: shuffled[damage=real]
    model: ${network}
  rival-scores: {kind: evaluate, input: rivals}

  # Independent tests of one pulse each, at a rate that resolves the first mode (951 Hz), split by test.
  blows:
    kind: simulate-load
    input: tube
    load: {half-sine: {at: shakerx, peak: 50, length: 0.002, start: 0.002}}
    sensors: ${sensors}
    rate: 3000
    duration: 0.05
    repeats: ${tests}
    noise: ${noise}
    scatter: {load: 0.05, temperature: 1, damping: 0.05, noise: 0.1}
  unseen: {kind: split, input: blows, stratify: case, test: 0.2, validation: 0.2}
  independent: {<<: *training, input: blows, split: unseen, patience: 30, plateau: 10}
  independent-scores: {kind: evaluate, input: independent}
