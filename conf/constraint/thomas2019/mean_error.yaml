# @package _global_
# The paper's Figure 2 is a regression on the GPA itself, which is in a file of its own.
task: regression
constraint:
  name: mean_error_parity
  epsilon: 0.05
data:
  sibling: gpa_regression.csv.gz
  label: gpa
  positive: null
  range: [0, 4]
