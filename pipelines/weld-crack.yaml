# yaml-language-server: $schema=shmake.schema.json
# The length and angle of a crack in a plate, from guided waves. After "Identification of Crack Length and Angle
# at the Center Weld Seam of Offshore Platforms Using a Neural Network Approach". Results: docs/studies/weld-crack.md.
#
#   shmake run pipelines/weld-crack.yaml                                      # the paper's full size
#   shmake run pipelines/weld-crack.yaml --set grid=0.0008 --set repeats=2    # a first look
#   shmake export pipelines/weld-crack.yaml tomograms tomograms.png
seed: 1
params:
  grid: 0.0005
  lengths: [0.01, 0.02, 0.03, 0.04]
  angles: [0, 11.25, 22.5, 30, 45, 56.25, 67.5, 75]
  sensors: {radius: 0.1, count: 8}
  epochs: 5000
  repeats: 20
  estimates: 100
  # The Multi-BPNN has a network for each target; its rival has one for both.
  networks:
    length: {target: length, model: bpnn}
    angle: {target: angle, model: [flatten, dense: 14, sigmoid]}
    joint: {target: [length, angle], model: bpnn}
  # Under the paper's settings the networks learn only the mean. The others change its initial weights, and
  # then also its optimizer, to shmake's defaults.
  trainings:
    paper: {init: {uniform: {weights: [0, 1], biases: [-1, 1]}}, optimizer: sgd, rate: 0.035}
    glorot: {init: glorot, optimizer: sgd, rate: 0.035}
    adam: {init: glorot, optimizer: adam, rate: 0.001}

stages:
  signals: &waves             # swap this stage for `load` to use your own records
    kind: simulate-lamb
    plate: {size: [0.76, 0.76], thickness: 0.002, edges: absorbing}
    sensors: ${sensors}
    burst: {frequency: 150e3, cycles: 5}
    cracks: {length: "${lengths}", angle: "${angles}"}
    rate: 2.5e6
    duration: 130e-6
    grid: ${grid}
    noise: 0.001
    scatter: {temperature: 1}
  changes:   {kind: sdc, input: signals, baseline: {case: intact}}
  tomograms: {kind: rapid, input: changes, sensors: "${sensors}", beta: 1.05, actual: [x, y]}

  # Noisy copies of the coefficients are only tested on.
  noisy:    {kind: augment-noise, input: changes, levels: [0.02, 0.05, 0.1], copies: 5}
  features: {kind: normalize, input: noisy, method: minmax, range: [-1, 1]}
  folds:    {kind: leave-one-out, input: changes}
  bpnn: &training
    kind: train
    matrix: {training: "${trainings}", network: "${networks}"}
    input: features
    split: folds
    fit_on: {noise: 0}
    task: regress
    target: ${network.target}
    model: ${network.model}
    output: sigmoid
    scale: none
    noise: 0.01
    init: ${training.init}
    optimizer: ${training.optimizer}
    learning_rate: ${training.rate}
    batch: all
    epochs: ${epochs}
    repeats: ${repeats}
  scores:     {kind: evaluate, input: bpnn, where: {noise: 0}}
  noise-test: {kind: evaluate, input: "bpnn[training=adam]", by: [noise]}
  # The paper's Table 2: shmake show pipelines/weld-crack.yaml by-value --output groups
  by-value:   {kind: evaluate, input: "bpnn[training=adam]", by: [actual], where: {noise: 0}}

  # A crack in another plate, estimated by networks that were trained on all of the above.
  new-signals:
    <<: *waves
    name: new-plate
    plate: {size: [1, 1], thickness: 0.002, edges: reflecting}
    cracks: {length: 0.02, angle: 0}
  new-changes:  {kind: sdc, input: new-signals, baseline: {case: intact}}
  new-features: {kind: normalize, input: new-changes, method: minmax, range: [-1, 1]}
  everything:   {kind: split, input: changes, test: 0}
  final:        {<<: *training, split: everything, repeats: "${estimates}"}
  guesses:      {kind: predict, input: new-features, model: final}
  estimate:     {kind: ensemble, input: guesses, method: trimmed, per: [record]}
  new-scores:   {kind: evaluate, input: estimate}
