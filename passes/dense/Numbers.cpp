#include "passes/dense/Numbers.h"

#include "dialect/Elements.h"
#include "passes/emit/Launch.h"

using namespace mlir;

namespace gems {

Values flatten(ArrayRef<Number> numbers) {
  Values parts;
  for (const Number &number : numbers)
    parts.append(number.getParts());
  return parts;
}

Numbers unflatten(ValueRange parts, Type element) {
  Numbers numbers;
  for (size_t first = 0; first < parts.size(); first += countParts(element))
    numbers.push_back(
        Number::fromParts(parts.slice(first, countParts(element))));
  return numbers;
}

Number makeVector(ArrayRef<Number> numbers) {
  Values re, im;
  for (const Number &number : numbers) {
    re.push_back(number.re);
    im.push_back(number.im);
  }
  return {makeVector(re), im[0] ? makeVector(im) : Value()};
}

Number extract(Number vector, int64_t index) {
  return vector.map([&](Value part) { return extract(part, index); });
}

Number addUp(Numbers terms) {
  for (size_t next = 0; next + 1 < terms.size(); next += 2)
    terms.push_back(terms[next] + terms[next + 1]);
  return terms.back();
}

std::pair<Value, Value> addKeepingRest(Value total, Value term) {
  const Value sum = total + term;
  return {sum, term - (sum - total)};
}

Number dot(ArrayRef<Number> a, ArrayRef<Number> b) {
  // Several chains hide the latency of an fma, and make the sum a tree.
  if (const size_t half = a.size() / 2; half >= 4)
    return dot(a.take_front(half), b.take_front(half)) +
           dot(a.drop_front(half), b.drop_front(half));
  Number sum = conj(a[0]) * b[0];
  for (const size_t i : llvm::seq<size_t>(1, a.size()))
    sum = fma(conj(a[i]), b[i], sum);
  return sum;
}

Number mma(Number a, Number b, Number c) {
  auto one = [](Value x, Value y, Value z) -> Value {
    return make<MmaOp>(x, y, z);
  };
  if (!a.im)
    return {one(a.re, b.re, c.re), {}};
  // In this order the backend joins none, which would cost moves of registers.
  const Number half{one(a.re, b.re, c.re), one(a.re, b.im, c.im)};
  return {one(a.im, -b.im, half.re), one(a.im, b.re, half.im)};
}

Number exchange(Number x, Value lane) {
  return Number::fromParts(exchange(x.getParts(), lane));
}

Number addApart(Numbers terms) {
  // In each round a lane gives half of its terms away, and gets the other half.
  for (int bit = 1; terms.size() > 1; bit *= 2) {
    const Value isOdd = ne(laneId() & bit, 0);
    Numbers kept;
    for (size_t i = 0; i < terms.size(); i += 2)
      kept.push_back(
          select(isOdd, terms[i + 1], terms[i]) +
          exchange(select(isOdd, terms[i], terms[i + 1]), laneId() ^ bit));
    terms = kept;
  }
  return terms[0];
}

} // namespace gems
