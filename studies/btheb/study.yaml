jmreport: 1

study:
  id: btheb
  title: Beat the Blues against usual care in depression, as an MMRM
  version: "1.0"

seeds:
  master: 1

data:
  time_unit: months
  subjects: {file: data/subjects.csv, id: id}
  visits: {file: data/visits.csv, id: id, time: month}

endpoints:
  depression:
    label: Beck Depression Inventory
    family: gaussian
    formula: bdi ~ bdi.pre + drug + length + C(month) * C(treatment, ref = 'TAU')
    serial: unstructured

estimands:
  score: {kind: mean, treatment: treatment, reference: TAU, times: [2, 3, 5, 8]}

tipping_points:
  leavers_on_therapy: {estimand: score, level: BtheB, time: 8}

alternatives:
  random_intercept:
    endpoints: {depression: {serial: none, random: ~ 1}}
  fading_correlation:
    endpoints: {depression: {serial: exponential_with_noise}}
  spread_by_baseline:
    endpoints: {depression: {serial: exponential_with_noise, spread: ~ bdi.pre}}
  baseline_by_visit:
    endpoints:
      depression:
        formula: bdi ~ drug + length + C(month) * (bdi.pre + C(treatment, ref = 'TAU'))

residuals:
  next_visit:
    target: sequential
    against: [fitted, bdi.pre]
    by: [treatment]

discrepancies:
  impossible_scores:
    statistic: mean(depression < 0)
    question: Does the model give many scores below 0, where the scale ends?

deletions:
  whole_subject:
    kind: full
