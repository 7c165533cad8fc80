// The graded model with theta integrated out. With x = slope * theta - cut, a category between two
// cuts has log probability x[lower] - log1p_exp(x[lower]) - log1p_exp(x[upper]) + log1m_exp(-gap).
data {
  int persons;
  int items;
  int categories;
  int nodes;
  vector[nodes] node;
  vector[nodes] log_weight;
  matrix[persons, items] above_lowest;  // 1 if the category has a lower cut
  matrix[persons, items * (categories - 1)] adjacent_cuts;  // 1 at the category's lower and upper cuts
  array[items] vector[categories] category_frequency;
}
transformed data {
  int cuts = categories - 1;
  row_vector[nodes] node_row = node';
  row_vector[nodes] node_ones = ones_row_vector(nodes);
  vector[nodes] weight = exp(log_weight);
}
parameters {
  vector<lower=0>[items] slope;
  array[items] ordered[cuts] cut;
}
model {
  vector[items * cuts] cut_slopes;
  vector[items * cuts] all_cuts;
  for (j in 1:items) {
    cut_slopes[(j - 1) * cuts + 1:j * cuts] = rep_vector(slope[j], cuts);
    all_cuts[(j - 1) * cuts + 1:j * cuts] = cut[j];
    target += dot_product(category_frequency[j, 2:cuts], log1m_exp(cut[j, 1:cuts - 1] - cut[j, 2:cuts]));
    target += -dot_product(category_frequency[j, 2:categories], cut[j]);
  }
  matrix[items * cuts, nodes] logits = cut_slopes * node_row - all_cuts * node_ones;
  target += sum(log(exp((above_lowest * slope) * node_row - adjacent_cuts * log1p_exp(logits)) * weight));
  slope ~ lognormal(0, 1);
  all_cuts ~ normal(0, 3);
}
