// The 1PL with theta integrated out, from its sufficient statistics.
data {
  int items;
  int nodes;
  vector[nodes] node;
  vector[nodes] log_weight;
  vector[items] correct_count;  // correct responses to each item
  vector[items + 1] score_count;  // persons with 0, 1, ... correct
}
transformed data {
  matrix[items + 1, nodes] total_by_node = linspaced_vector(items + 1, 0, items) * node';
  matrix[nodes, items] node_by_item = rep_matrix(node, items);
  vector[nodes] node_ones = ones_vector(nodes);
  vector[items] item_ones = ones_vector(items);
}
parameters {
  real<lower=0> slope;
  vector[items] intercept;
}
model {
  matrix[nodes, items] logits = slope * node_by_item + node_ones * intercept';
  vector[nodes] zero_score_term = exp(log_weight - log1p_exp(logits) * item_ones);
  target += dot_product(score_count, log(exp(slope * total_by_node) * zero_score_term));
  target += dot_product(correct_count, intercept);
  slope ~ lognormal(0, 1);
  intercept ~ normal(0, 3);
}
