#include "backend/suite/reference.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "backend/sampling_math.h"
#include "base/bf16.h"

namespace baton::suite {

double RoundToBf16(double value) { return ToFloat(ToBf16(static_cast<float>(value))); }

double RoundToFp8(double value, float scale) {
  // Divided in float, so that a tie falls as it does in a back end.
  const double scaled = std::clamp(static_cast<float>(value) / scale, -448.0F, 448.0F);
  const double step = std::ldexp(1, std::max(std::ilogb(scaled), -6) - 3);
  return std::nearbyint(scaled / step) * step * scale;
}

Rows Columns(const Rows& rows, int first, int count) {
  Rows part;
  for (const Row& row : rows) part.emplace_back(row.begin() + first, row.begin() + first + count);
  return part;
}

namespace reference {
namespace {

constexpr double kDropped = -std::numeric_limits<double>::infinity();

double Dot(const Row& a, const Row& b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

void DropBelow(double threshold, Row& scores) {
  std::ranges::replace_if(scores, [&](double score) { return score < threshold; }, kDropped);
}

}  // namespace

Rows RmsNorm(Rows rows, const Row& weight, double eps) {
  for (Row& row : rows) {
    const double rms = std::sqrt(Dot(row, row) / row.size() + eps);
    for (size_t i = 0; i < row.size(); ++i) row[i] *= weight[i] / rms;
  }
  return rows;
}

Rows Quantize(Rows rows) {
  for (Row& row : rows) {
    const auto [least, most] = std::ranges::minmax(row);
    const float scale = static_cast<float>(std::max(-least, most)) / 448;
    for (double& value : row) value = value == 0 ? 0 : RoundToFp8(value, scale);
  }
  return rows;
}

Rows MatMul(const Rows& left, const Rows& right) {
  Rows out(left.size());
  for (size_t row = 0; row < left.size(); ++row) {
    for (const Row& weights : right) out[row].push_back(Dot(left[row], weights));
  }
  return out;
}

Rows Add(Rows left, const Rows& right) {
  for (size_t row = 0; row < left.size(); ++row) {
    std::ranges::transform(left[row], right[row], left[row].begin(), std::plus());
  }
  return left;
}

Rows Gate(Rows gate, const Rows& up) {
  for (size_t row = 0; row < gate.size(); ++row) {
    std::ranges::transform(gate[row], up[row], gate[row].begin(),
                           [](double g, double u) { return g / (1 + std::exp(-g)) * u; });
  }
  return gate;
}

Rows Angles(int positions, int head_size, double theta) {
  Rows angles(positions, Row(head_size));
  for (int position = 0; position < positions; ++position) {
    for (int i = 0; i < head_size / 2; ++i) {
      const double angle = position * std::pow(theta, -2.0 * i / head_size);
      angles[position][i] = std::cos(angle);
      angles[position][i + head_size / 2] = std::sin(angle);
    }
  }
  return angles;
}

Rows Rotate(Rows head, const Rows& angles) {
  for (size_t position = 0; position < head.size(); ++position) {
    const Row in = head[position];
    const Row& angle = angles[position];
    for (size_t i = 0, j = in.size() / 2; j < in.size(); ++i, ++j) {
      head[position][i] = in[i] * angle[i] - in[j] * angle[j];
      head[position][j] = in[j] * angle[i] + in[i] * angle[j];
    }
  }
  return head;
}

Rows Attend(const Rows& queries, Rows keys, Rows values, std::optional<KvScales> scales) {
  const auto round = [&](Rows& rows, float KvScales::* scale) {
    for (Row& row : rows) {
      for (double& x : row) x = scales ? RoundToFp8(x, (*scales).*scale) : RoundToBf16(x);
    }
  };
  round(keys, &KvScales::key);
  round(values, &KvScales::value);
  const size_t size = queries[0].size();
  Rows out(queries.size(), Row(size));
  for (size_t position = 0; position < queries.size(); ++position) {
    Row scores(position + 1);
    for (size_t key = 0; key <= position; ++key) {
      scores[key] = Dot(queries[position], keys[key]) / std::sqrt(size);
    }
    scores = LogSoftmax(scores);
    for (size_t key = 0; key <= position; ++key) {
      const double weight = std::exp(scores[key]);
      for (size_t i = 0; i < size; ++i) out[position][i] += weight * values[key][i];
    }
  }
  return out;
}

Row LogSoftmax(Row logits) {
  const double max = std::ranges::max(logits);
  double sum = 0;
  for (const double logit : logits) sum += std::exp(logit - max);
  const double log_sum = max + std::log(sum);
  for (double& logit : logits) logit -= log_sum;
  return logits;
}

Row Scores(Row logits, const SampleRow& row) {
  const SamplingParams& params = row.params;
  for (const auto& [token, count, bias] : row.seen) {
    logits[token] += bias;
    if (count == SeenToken::kOnlyBiased) continue;
    double& logit = logits[token];
    logit *= logit < 0 ? params.repetition_penalty : 1.0 / params.repetition_penalty;
    logit -= params.frequency_penalty * count + (count > 0 ? params.presence_penalty : 0);
  }
  if (params.temperature == 0) return logits;
  for (double& logit : logits) logit /= params.temperature;
  const std::vector<TokenId> ranking = Ranking(logits);
  DropBelow(logits[ranking[0]] + std::log(params.min_p), logits);
  if (params.top_k > 0 && params.top_k < std::ssize(logits)) {
    DropBelow(logits[ranking[params.top_k - 1]], logits);
  }
  const Row logprobs = LogSoftmax(logits);
  double mass = 0;
  const auto last = std::ranges::find_if(
      ranking, [&](TokenId token) { return (mass += std::exp(logprobs[token])) >= params.top_p; });
  if (params.top_p < 1 && last != ranking.end()) DropBelow(logits[*last], logits);
  return logits;
}

TokenId Choose(const Row& scores, const SampleRow& row) {
  Row noisy = scores;
  const uint64_t key = NoiseKey(row.params.seed, row.params.choice, row.position);
  for (TokenId token = 0; token < std::ssize(noisy); ++token) {
    if (row.params.temperature > 0 && noisy[token] != kDropped) {
      noisy[token] += GumbelNoise(key, token);
    }
  }
  return static_cast<TokenId>(std::ranges::max_element(noisy) - noisy.begin());
}

std::vector<TokenId> Ranking(const Row& values) {
  std::vector<TokenId> ids(values.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::stable_sort(ids, [&](TokenId a, TokenId b) { return values[a] > values[b]; });
  return ids;
}

}  // namespace reference
}  // namespace baton::suite
