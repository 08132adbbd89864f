# yaml-language-server: $schema=shmake.schema.json
# Cracks in a four-pile jacket. After "Multi-Scale CNN for Health Monitoring of Jacket-Type Offshore
# Platforms with Multi-Head Attention Mechanism". Results and departures: docs/studies/jackets.md.
#
#   shmake run pipelines/jacket-four-pile.yaml --set epochs=2 --set seas=4        a first look
seed: 1
params:
  crack: 0.005              # the radius of each semicircular crack, in metres
  duration: 4500
  seas: 24                  # independent sea states of each case
  epochs: 500
  waves:
    - waves: {height: 8, period: 7.4, gamma: 3.3}
    - waves: {height: 12.8, period: 13, gamma: 3.3, direction: 90}
  sensors: [A1z, B1z, C1z, D1z, A2z, B2z, C2z, D2z, A3z, B3z, C3z, D3z]
  noise: 1e-5
  scatter: {load: 0.1, direction: 5, temperature: 2, damping: 0.05}

stages:
  # Cracks lie at the most stressed welded joints. Hot spots 1 to 4 are the piles' points of fixity in the soil.
  jacket:
    kind: structure
    # The control has the same classes, records and seas, and no damage in any class.
    matrix: {damage: {real: "${crack}", none: 0}}
    jacket: {piles: 4}
    design_load: ${waves}
    cases:
      intact: {labels: {cracks: 0}}
      c1: {labels: {cracks: 1}, damage: &c1 {crack: {at: {hot_spot: 5}, depth: "${damage}"}}}
      c2: {labels: {cracks: 1}, damage: &c2 {crack: {at: {hot_spot: 6}, depth: "${damage}"}}}
      c3: {labels: {cracks: 1}, damage: &c3 {crack: {at: {hot_spot: 7}, depth: "${damage}"}}}
      c4: {labels: {cracks: 1}, damage: &c4 {crack: {at: {hot_spot: 8}, depth: "${damage}"}}}
      c1+c2: {labels: {cracks: 2}, damage: [*c1, *c2]}
      c3+c4: {labels: {cracks: 2}, damage: [*c3, *c4]}
      c2+c3+c4: {labels: {cracks: 3}, damage: [*c2, *c3, *c4]}
      c1+c2+c3: {labels: {cracks: 3}, damage: [*c1, *c2, *c3]}

  # The paper's protocol: one record of each case, at 1 Hz, whose windows are split at random.
  records:
    kind: simulate-load
    input: jacket
    load: ${waves}
    sensors: ${sensors}
    rate: 1
    duration: ${duration}
    noise: ${noise}
    scatter: ${scatter}
  windows:  {kind: window, input: records, length: 25}
  shuffled: {kind: split, input: windows, by: window, stratify: case, test: 0.25, validation: 0.15}
  noisy:    {kind: augment-noise, input: windows, type: multiplicative, levels: [0.1, 0.2, 0.3]}
  paper: &training
    kind: train
    input: noisy
    split: shuffled
    target: case
    fit_on: {noise: 0}
    model: mscnn-mha
    scale: minmax
    learning_rate: 0.0001
    batch: 16
    epochs: ${epochs}
    patience: 100
    plateau: 20
  paper-scores: {kind: evaluate, input: paper, by: [noise]}

  # The paper's comparators.
  rivals:
    <<: *training
    matrix: {network: [cnn, mscnn]}
    input: noisy[damage=real]
    split: shuffled[damage=real]
    model: ${network}
  rival-scores: {kind: evaluate, input: rivals, by: [noise]}

  # The paper also tells single cracks apart on their own, and multiple cracks on theirs.
  subset:
    kind: select
    matrix: {group: {single: [0, 1], multiple: [2, 3]}}
    input: noisy[damage=real]
    where: {cracks: "${group}", noise: 0}
  subsets: {<<: *training, input: subset, split: 'shuffled[damage=real]'}
  subset-scores: {kind: evaluate, input: subsets}

  # Independent sea states, at a rate that resolves the first modes, split by record.
  states:
    kind: simulate-load
    input: jacket
    load: ${waves}
    sensors: ${sensors}
    rate: 8
    duration: 80
    repeats: ${seas}
    noise: ${noise}
    scatter: ${scatter}
  stretches: {kind: window, input: states, length: 64}
  unseen:    {kind: split, input: states, stratify: case, test: 0.25, validation: 0.2}
  independent: {<<: *training, input: stretches, split: unseen, fit_on: {}, patience: 15, plateau: 5}
  per-sea: {kind: ensemble, input: independent, per: [record]}
  independent-scores: {kind: evaluate, input: [independent, per-sea]}
