# yaml-language-server: $schema=shmake.schema.json
# A year of records from a jacket, one each day. On day 270 the seabed is scoured a little, which the modes give
# away once the temperature's effect is taken out. Results: docs/studies/monitoring.md.
#
#   shmake run pipelines/monitoring.yaml
seed: 1
params:
  records: 365
  scour: 0.05                   # metres; it lowers the frequencies about as much as summer does
  healthy: {day: {max: 180}}    # January to June, which holds most of the range of temperatures

stages:
  # The control has the same weather, loads and noise, and no damage.
  jacket:
    kind: structure
    matrix: {damage: {real: {depth: "${scour}"}, none: {depth: 0}}}
    jacket: {piles: 4}
    masses: {at: A-deck, mass: 1e5}     # a crane
    damping: {ratio: 0.01}
    cases:
      intact: {}
      scoured: {damage: {scour: {depth: "${damage.depth}"}}}
  records:
    kind: simulate-load
    input: jacket
    timeline: {cases: {intact: 0, scoured: 270}, days: 365}
    repeats: ${records}
    load:
      - white-noise: {at: A-deckx, rms: 2000}
      - white-noise: {at: B-decky, rms: 2000}
      - white-noise: {at: C2x, rms: 2000}
    sensors: [A-deckx, A-decky, C-deckx, C-decky, A2x, A2y]
    rate: 8
    duration: 1200
    noise: 2e-4
    scatter: {load: 0.3, damping: 0.1, temperature: 0.5}    # the thermometer is off by half a degree
  modes:  {kind: modal, input: records, method: ssi-cov, band: [0.8, 3.2]}
  tracks: {kind: track, input: modes, baseline: "${healthy}"}
  alarms:
    kind: detect
    matrix: {weather: {removed: {columns: [temperature]}, ignored: {columns: []}}}
    input: tracks
    baseline: ${healthy}
    compensate: ${weather.columns}
    false_alarms: 0.01
    by: case
