#include "support/Recurrence.h"

#include "support/Lines.h"
#include "support/Parallel.h"

#include <algorithm>

namespace gems::support {
namespace {

/// A sum of products with an unlimited exponent range, and the same sum over
/// absolute values. One with no terms ignores its factors.
struct Sum {
  static Sum of(Wide term) { return {term, magnitude(term), 0, term != 0.0L}; }

  Sum operator*(const Sum &factor) const {
    if (!hasTerms)
      return *this;
    // As a complex product, a real Inf would turn into a NaN.
    Wide product = value.imag() == 0 && factor.value.imag() == 0
                       ? value.real() * factor.value.real()
                       : value * factor.value;
    return Sum{product, size * factor.size, exponent + factor.exponent, true}
        .normalized();
  }

  Sum operator+(const Sum &other) const {
    if (size == 0 || other.size == 0) {
      Sum sum = size == 0 ? other : *this;
      sum.hasTerms = hasTerms || other.hasTerms;
      return sum;
    }
    int64_t top = std::max(exponent, other.exponent);
    Sum a = over(top), b = other.over(top);
    return {a.value + b.value, a.size + b.size, top, true};
  }

  /// Clamping changes only what is negligible, or far past any type's range.
  Sum over(int64_t unit) const {
    if (unit == exponent)
      return *this;
    int by = std::clamp<int64_t>(exponent - unit, -6000, 6000);
    return {scaled(value, by), scaled(size, by), unit, hasTerms};
  }

  Sum normalized() const {
    bool isFar = std::isnormal(size) && (size > 0x1p1500L || size < 0x1p-1500L);
    return isFar ? over(exponent + std::ilogb(size)) : *this;
  }

  Wide value = 0;
  long double size = 0;
  int64_t exponent = 0;
  bool hasTerms = false;
};

double errorRatio(Wide found, const Sum &sum, gems_dtype dtype, double bound) {
  const Sum expected = sum.over(0);
  long double allowed = bound * (expected.size + describe(dtype).tiny);
  if (!std::isfinite(expected.size)) {
    bool agrees = isComplex(dtype) ? !std::isfinite(magnitude(found))
                  : std::isnan(expected.value.real()) ? std::isnan(found.real())
                                                      : found == expected.value;
    return agrees ? 0 : INFINITY;
  }
  // An Inf stands for any number past the largest.
  auto miss = [&](long double mine, long double right) {
    return std::isinf(mine)
               ? std::max(describe(dtype).huge - (mine > 0 ? right : -right),
                          0.0L)
               : mine - right;
  };
  double ratio = magnitude(Wide(miss(found.real(), expected.value.real()),
                                miss(found.imag(), expected.value.imag()))) /
                 allowed;
  return std::isnan(ratio) ? INFINITY : ratio;
}

/// Checks one line.
class LineCheck {
public:
  LineCheck(const Recurrence &inputs, const std::vector<Array> &outputs,
            int64_t line)
      : inputs(inputs), number(line), length(inputs.a.size(inputs.scan.dim)),
        a(lineOf(inputs.a)), b(lineOf(inputs.b)), g(lineOf(inputs.g)) {
    for (const Array &output : outputs)
      results.push_back(lineOf(output));
  }

  CumprodError run() {
    Sum h = !inputs.b        ? Sum::of(1)
            : inputs.initial ? Sum::of(orient(lineOf(inputs.initial)[0]))
                             : Sum();
    std::vector<Sum> marks;
    for (int64_t step = 0; step < length; ++step) {
      if (step % pieceLength == 0)
        marks.push_back(h);
      h = advance(h, step);
      if (!inputs.g)
        compare(0, step, h);
    }
    if (inputs.g)
      goBack(marks);
    return worst;
  }

private:
  /// The backward pass keeps h only for a piece of a line.
  static constexpr int64_t pieceLength = 1 << 12;

  Line lineOf(const Array &array) const {
    return array ? Lines(array, inputs.scan)[number] : Line();
  }
  Wide orient(Wide x) const { return inputs.g ? std::conj(x) : x; }

  Sum advance(const Sum &h, int64_t step) const {
    Sum factor = Sum::of(orient(a[step]));
    if (!inputs.b)
      return h * factor;
    return std::isnan(factor.size) ? factor
                                   : h * factor + Sum::of(orient(b[step]));
  }

  void goBack(const std::vector<Sum> &marks) {
    Sum r;
    for (int64_t piece = marks.size() - 1; piece >= 0; --piece) {
      int64_t first = piece * pieceLength;
      int64_t end = std::min(first + pieceLength, length);
      std::vector<Sum> before{marks[piece]};
      for (int64_t step = first; step + 1 < end; ++step)
        before.push_back(advance(before.back(), step));
      for (int64_t step = end - 1; step >= first; --step) {
        Sum weight = Sum::of(g[step]);
        Sum tail = inputs.scan.exclusive ? r : r + weight;
        compare(0, step, tail * before[step - first]);
        if (inputs.b)
          compare(1, step, tail);
        r = tail * Sum::of(orient(a[step]));
        if (inputs.scan.exclusive)
          r = r + weight;
      }
    }
    if (inputs.initial)
      compare(2, 0, r);
  }

  void compare(size_t output, int64_t step, const Sum &expected) {
    gems_dtype dtype = inputs.a.dtype();
    Wide found = results[output][step];
    double ratio =
        errorRatio(found, expected, dtype, cumprodBound(dtype, length));
    if (ratio > worst.ratio)
      worst = {ratio, number, step, found, expected.over(0).value};
  }

  const Recurrence &inputs;
  int64_t number, length;
  Line a, b, g;
  std::vector<Line> results;
  CumprodError worst;
};

} // namespace

CumprodError measureRecurrence(const Recurrence &inputs,
                               const std::vector<Array> &outputs,
                               int64_t budget) {
  if (inputs.a.count() == 0)
    return {};
  if (const Scan &scan = inputs.scan; scan.offsets)
    return measureSegments(inputs.a, scan, budget, [&](const Cut &cut) {
      const Scan whole{scan.dim, scan.exclusive, scan.reverse};
      return measureRecurrence({cut(inputs.a), {}, {}, cut(inputs.g), whole},
                               {cut(outputs[0])}, budget);
    });
  int64_t length = inputs.a.size(inputs.scan.dim);
  std::vector<int64_t> lines =
      spread(inputs.a.count() / length, budget / length);
  std::vector<CumprodError> errors(lines.size());
  parallelFor(lines.size(), 1 + (1 << 14) / length,
              [&](int64_t begin, int64_t end) {
                for (int64_t i = begin; i < end; ++i)
                  errors[i] = LineCheck(inputs, outputs, lines[i]).run();
              });
  return *std::max_element(
      errors.begin(), errors.end(),
      [](const auto &a, const auto &b) { return a.ratio < b.ratio; });
}

RecurrenceCall::RecurrenceCall(const Handle &device, const Recurrence &inputs,
                               const std::string &entry)
    : device(device), inputs(inputs) {
  auto add = [&](const Array &like, bool isOutput) {
    if (!like) {
      tensors.emplace_back(device, std::nullopt);
    } else if (isOutput) {
      outputs.push_back(tensors.emplace_back(
          device, Placement::rowMajor(like.dtype(), like.sizes())));
    } else {
      tensors.emplace_back(device, like.placement()).upload(like);
    }
  };
  const auto &[a, b, initial, g, scan] = inputs;
  using Arrays = std::vector<Array>;
  for (const Array &input : !b   ? Arrays{a, g}
                            : !g ? Arrays{a, b, initial}
                                 : Arrays{a, b, g, initial})
    add(input, false);
  for (const Array &output : b &&g ? Arrays{a, b, initial} : Arrays{a})
    add(output, true);
  if (scan.offsets)
    add(scan.offsets, false);
  replan(entry);
}

void RecurrenceCall::replan(const std::string &entry) {
  const Scan &scan = inputs.scan;
  std::vector<Layout> layouts;
  for (const DeviceArray &tensor : tensors)
    layouts.push_back(tensor ? layoutOf(tensor.placement()) : Layout::absent());
  if (scan.offsets) {
    plan = SegmentedCumprodBackwardPlan(device, layouts[0], layouts[1],
                                        layouts[2], layouts[3], scan.dim,
                                        {scan.exclusive, scan.reverse, entry});
  } else if (!inputs.b) {
    plan = CumprodBackwardPlan(device, layouts[0], layouts[1], layouts[2],
                               scan.dim, {scan.exclusive, scan.reverse, entry});
  } else if (inputs.g) {
    layouts.push_back(Layout::scalar(GEMS_BOOL));
    plan = AxisPlan(device, "linear_recurrence_backward", layouts, scan.dim,
                    entry);
  } else {
    std::optional<Layout> first;
    if (inputs.initial) {
      Placement place = inputs.initial.placement();
      place.sizes.erase(place.sizes.begin() + scan.dim);
      place.strides.erase(place.strides.begin() + scan.dim);
      first = layoutOf(place);
    }
    plan = RecurrencePlan(device, layouts[0], layouts[1], first, layouts[3],
                          scan.dim, {scan.reverse, entry});
  }
  workspace.emplace(device, plan.workspaceBytes());
}

void RecurrenceCall::execute(void *stream, int64_t batch) const {
  std::vector<Value> values;
  values.reserve(tensors.size() + 1);
  for (const DeviceArray &tensor : tensors)
    values.push_back(tensorValue(tensor.data()));
  if (inputs.b && inputs.g)
    values.push_back(integerValue(inputs.scan.reverse));
  plan.execute(values, *workspace, stream, batch);
}

std::vector<Array> RecurrenceCall::download() const {
  std::vector<Array> arrays;
  arrays.reserve(outputs.size());
  for (const DeviceArray &output : outputs)
    arrays.push_back(output.download());
  return arrays;
}

} // namespace gems::support
