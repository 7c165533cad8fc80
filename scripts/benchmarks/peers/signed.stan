// The 2PL with slopes of either sign, on incomplete responses that are sorted by item.
data {
  int persons;
  int items;
  int responses;
  array[items + 1] int item_offset;  // where each item's responses start
  array[responses] int person;
  array[responses] int response;
}
parameters {
  vector[items] slope;
  vector[items] intercept;
  vector[persons] theta;
}
model {
  theta ~ std_normal();
  slope ~ normal(0, 2.5);
  intercept ~ normal(0, 3);
  for (j in 1:items) {
    int last = item_offset[j + 1] - 1;
    response[item_offset[j]:last] ~ bernoulli_logit(slope[j] * theta[person[item_offset[j]:last]] + intercept[j]);
  }
}
