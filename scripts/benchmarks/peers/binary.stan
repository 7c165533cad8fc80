// The 1PL, 2PL and 3PL, with a theta for every person.
data {
  int persons;
  int items;
  int slopes;  // 1, or one for each item
  int asymptotes;  // 0, or one for each item
  array[items, persons] int response;
}
parameters {
  vector<lower=0>[slopes] slope;
  vector[items] intercept;
  vector<lower=0, upper=1>[asymptotes] guessing;
  vector[persons] theta;
}
model {
  theta ~ std_normal();
  slope ~ lognormal(0, 1);
  intercept ~ normal(0, 3);
  guessing ~ beta(5, 17);
  if (slopes == 1) {
    vector[persons] scaled_theta = slope[1] * theta;
    for (j in 1:items) response[j] ~ bernoulli_logit(scaled_theta + intercept[j]);
  } else if (asymptotes == 0) {
    for (j in 1:items) response[j] ~ bernoulli_logit(slope[j] * theta + intercept[j]);
  } else {
    for (j in 1:items) {
      vector[persons] probability = inv_logit(slope[j] * theta + intercept[j]);
      response[j] ~ bernoulli(guessing[j] + (1 - guessing[j]) * probability);
    }
  }
}
