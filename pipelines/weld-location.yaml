# yaml-language-server: $schema=shmake.schema.json
# Where a crack lies in a plate, from guided waves and RAPID. Results: docs/studies/weld-crack.md.
#
#   shmake run pipelines/weld-location.yaml
#   shmake show pipelines/weld-location.yaml 'tomograms[count=8]'
#   shmake export pipelines/weld-location.yaml 'tomograms[count=8]' tomograms.png
seed: 1
params:
  grid: 0.0005
  counts: [8, 16]
  x: [-0.055, -0.02, 0.015, 0.05]
  y: [-0.045, 0.01, 0.06]

stages:
  signals:
    kind: simulate-lamb
    matrix: {count: "${counts}"}
    plate: {size: [0.76, 0.76], thickness: 0.002, edges: absorbing}
    sensors: &sensors {radius: 0.1, count: "${count}"}
    burst: {frequency: 150e3, cycles: 5}
    cracks: {length: 0.02, angle: 30, x: "${x}", y: "${y}"}
    rate: 2.5e6
    duration: 130e-6
    grid: ${grid}
    noise: 0.001
    scatter: {temperature: 1}
  changes:   {kind: sdc, input: signals, baseline: {case: intact}}
  tomograms: {kind: rapid, input: changes, sensors: *sensors, actual: [x, y]}
