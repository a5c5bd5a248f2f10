models: basin.csv
period: [2001, 2020]
fit: {prior: 0.5, bias: nonnegative}
products: [fit, skill, weight_series]
output: out
