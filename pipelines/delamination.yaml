# yaml-language-server: $schema=shmake.schema.json
# Tells a delaminated plate from an intact one by measured guided waves, at a temperature that was not trained on.
# The index has the columns file, label, temperature_c and repeat:
#
#   shmake run pipelines/delamination.yaml --set data=/path/to/lamb-delamination
#
# docs/studies/delamination.md describes the data and gives the results.
seed: 1
params:
  data: data/delamination

stages:
  records: {kind: load, index: "${data}/index.csv", rate: 50e6}
  changes:
    kind: sdc
    # One baseline, taken at 20 °C, or one at each temperature. Its records are never trained or tested on.
    matrix:
      baseline:
        cool: {temperatures: [20], per: []}
        matched: {temperatures: [20, 50], per: [temperature_c]}
    input: records
    baseline: {label: intact, repeat: {max: 5}, temperature_c: "${baseline.temperatures}"}
    per: ${baseline.per}
  folds: {kind: leave-one-out, input: changes, by: temperature_c}
  network:
    kind: train
    input: changes
    split: folds
    target: label
    model: bpnn
    batch: all
    learning_rate: 0.01
    epochs: 500
    repeats: 20
  scores: {kind: evaluate, input: network, by: [temperature_c]}
