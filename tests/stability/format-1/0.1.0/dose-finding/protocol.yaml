# A simulated Bayesian dose trial as it was run: batches, late outcomes, a dropped arm and looks.
format: 1
study:
  id: SIM-MIGRAINE
  title: Simulated Bayesian dose trial in migraine, with interim looks
seed: 20270104
arms: [placebo, low, middle, high]

data:
  file: data/dose-finding.csv
  subject: USUBJID
  order: RANDDTM
  randomized_on: RANDDTM
  arm: TRT01P

endpoints:
  response: {type: binary, column: RESP, better: higher, title: Response at day 28}

design:
  algorithm: thompson
  adapts_on: response
  exponent: 0.5
  burn_in: {patients: 120, design: {algorithm: permuted-blocks, block_sizes: [8]}}
  update_every: 40
  delay: {days: 28}
  control_share: 0.35
  min_probability: 0.1
  drop_arms: {after_patients: [200, 320], measure: probability-best, below: 0.03}
  log:
    probabilities: {placebo: P0, low: P1, middle: P2, high: P3}

interim:
  monitors: any-dose
  spending: obrien-fleming
  # A third of α, since the best of three doses meets the boundary.
  alpha: 0.0083
  futility: {binding: true}
  looks:
    - {patients: 200, futility: 0}
    - {patients: 320, futility: 0.5}
    - {patients: 480}

analyses:
  - id: any-dose
    endpoint: response
    statistic: max-t
    alternative: greater
    alpha: 0.025
    resamples: 199
  - id: high-dose
    endpoint: response
    compare: [high, placebo]
    statistic: studentized
    alternative: greater
    alpha: 0.025
    resamples: 199
    confidence_interval: {level: 0.95, resamples: 199}
