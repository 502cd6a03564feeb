# TP(1) TP(0) - abs 0.25 TP(1) * -
# It compares confusion cells of groups 1 and 0, and is not equal opportunity.
name: default
