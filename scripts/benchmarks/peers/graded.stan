// The graded model, with a theta for every person. A cut is minus an intercept.
data {
  int persons;
  int items;
  int categories;
  array[items, persons] int response;  // from 1
}
parameters {
  vector<lower=0>[items] slope;
  array[items] ordered[categories - 1] cut;
  vector[persons] theta;
}
model {
  theta ~ std_normal();
  slope ~ lognormal(0, 1);
  for (j in 1:items) {
    cut[j] ~ normal(0, 3);
    response[j] ~ ordered_logistic(slope[j] * theta, cut[j]);
  }
}
