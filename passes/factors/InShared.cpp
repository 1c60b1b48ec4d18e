#include "passes/factors/InShared.h"

#include "dialect/Elements.h"
#include "passes/emit/Launch.h"

using namespace mlir;

namespace gems {
namespace {

/// Builds no step.
class Measure final : public Algebra {
public:
  Measure(Footprint &total, Pack pack) : total(total), pack(pack) {}

  Matrix read(const Array &batch) override {
    add(total.read, batch.element, batch.sizes[1], batch.sizes[2]);
    return {batch.element, batch.sizes[1], batch.sizes[2], nullptr};
  }
  void write(const Array &batch, const Matrix &matrix) override {
    add(total.written, batch.element, matrix.rows, matrix.columns);
  }
  void writeProduct(const Array &batch, const Matrix &a,
                    const Matrix &b) override {
    write(batch, getProductShape(a, b));
  }
  Matrix keep(const Matrix &matrix) override {
    add(total.kept, matrix.element, matrix.rows, matrix.columns);
    return matrix;
  }
  Value fold(Reduction, Value, Term) override { return {}; }
  Matrix multiplyAdd(const Matrix &a, const Matrix &b,
                     const Matrix *) override {
    return keep(getProductShape(a, b));
  }
  Matrix eliminate(const Matrix &square, Update) override {
    return keep(square);
  }

private:
  void add(Value &bytes, Type element, Value rows, Value columns) {
    // Far past the chip, and far from overflowing.
    constexpr int most = 1 << 20;
    bytes = bytes + pack(min(rows, most), min(columns, most)).matrix *
                        getByteSize(element);
    ++total.arrays;
    total.isComplex |= isa<ComplexType>(element);
  }

  Footprint &total;
  Pack pack;
};

} // namespace

Footprint::Footprint(Formula formula, Pack pack)
    : read(i64(0)), kept(read), written(read) {
  Measure measure(*this, pack);
  formula(measure);
}

Value InShared::Image::getElement(Value slot, Value row, Value column) const {
  return advance(data, element,
                 slot * strides.matrix + toI32(row) * strides.row +
                     toI32(column));
}

InShared::InShared(Value batch, Value each, Pack pack)
    : each(each), first(toI64(blockId()) * each), pack(pack) {
  count = toI32(min(batch - first, each));
}

InShared::Image InShared::reserve(Type element, Value rows, Value columns) {
  const Packing strides = pack(rows, columns);
  const Value bytes = each * strides.matrix * getByteSize(element);
  return {element,
          getShared(shared.reserve(bytes)),
          {toI32(strides.row), toI32(strides.matrix)}};
}

Matrix InShared::open(const Image &image, Value rows, Value columns) {
  return {image.element, rows, columns,
          [this, image, born = barriers](Value i, Value j) {
            needsBarrier |= born == barriers;
            const Value x = load(image.element, image.getElement(slot, i, j));
            return convert(Number::unpack(x), getComputeType(image.element));
          }};
}

Matrix InShared::read(const Array &batch) {
  const Value rows = batch.sizes[1], columns = batch.sizes[2];
  const Image image = reserve(batch.element, rows, columns);
  ifThen(min(rows, columns) > 0, [&] { fetch(batch, image); });
  isFetching = true;
  return open(image, rows, columns);
}

void InShared::step(function_ref<void()> body) {
  Operation &before = builder().getInsertionBlock()->back();
  needsBarrier = false;
  body();
  if (!needsBarrier)
    return;
  const Emitter atStart(before.getNextNode());
  settle();
}

void InShared::settle() {
  if (std::exchange(isFetching, false)) {
    make<CopyCommitOp>();
    make<CopyWaitOp>(0);
  }
  make<BarrierOp>(Scope::Block);
  ++barriers;
}

void InShared::choose(Value number) {
  slot = number;
  current = first + toI64(number);
}

} // namespace gems
