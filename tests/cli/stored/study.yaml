stages:
  records: {kind: load, files: "data/{state}/*.csv", rate: 64}
  folds:   {kind: split, input: records, stratify: state, test: 0.3}
  windows: {kind: window, input: records, length: 64}
  net:
    kind: train
    input: windows
    split: folds
    target: state
    model: [{conv: {filters: 4, kernel: 8}}, relu, global-max-pool]
    learning_rate: 0.02
    epochs: 60
  scores:  {kind: evaluate, input: net}
