#include "passes/scan/Runs.h"

#include "dialect/Elements.h"
#include "passes/emit/Control.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <numeric>

using namespace mlir;

namespace gems {

static int64_t getBytes(VectorType type) {
  return type.getNumElements() * getByteSize(type.getElementType());
}

static Value reinterpret(Value vector, Type type) {
  return vector.getType() == type ? vector
                                  : make<LLVM::BitcastOp>(type, vector);
}

VectorRun::VectorRun(Type type, ArrayRef<Channel> given, Value isDense,
                     Value count, int items, Value reverse)
    : element(getStorageType(type)), channels(given), isDense(isDense),
      count(count), items(items), reverse(reverse) {
  for (Channel &channel : channels)
    channel.first = advance(channel.first, element,
                            select(reverse, (1 - items) * channel.stride, 0));
  const Type part = getRealType(element);
  const int64_t bytes = std::gcd(items * static_cast<int64_t>(channels.size()) *
                                     getByteSize(element),
                                 vectorBytes);
  piece = held = VectorType::get({bytes / getByteSize(part)}, part);
  if (getByteSize(part) < 4 && bytes >= 4)
    held = VectorType::get({bytes / 4}, intType(32));
}

Value VectorRun::isWhole() const {
  return isDense & (count >= items) &
         eq(getAddress(channels[0].first) & (getBytes(piece) - 1), 0);
}

size_t VectorRun::getFetchedCount() const {
  return items * channels.size() * getByteSize(element) / getBytes(piece);
}

void VectorRun::visit(function_ref<void(Value, Value)> each) const {
  for (const int place : llvm::seq(items))
    for (const Channel &channel : channels)
      each(advance(channel.first, element, place * channel.stride),
           select(reverse, i32(items - 1 - place), place) < count);
}

Values VectorRun::toPieces(const Values &elements) const {
  Values parts, pieces;
  for (const Value value : elements)
    parts.append(Number::unpack(value).getParts());
  const size_t each = piece.getNumElements();
  for (size_t from = 0; from < parts.size(); from += each)
    pieces.push_back(
        reinterpret(makeVector(ArrayRef(parts).slice(from, each)), held));
  return pieces;
}

Values VectorRun::orient(const Values &values) const {
  return select(reverse, Values(llvm::reverse(values)), values);
}

Values VectorRun::fetch() const {
  return ifElse(
      isWhole(), SmallVector<Type>(getFetchedCount(), held),
      [&] {
        return llvm::map_to_vector(
            llvm::seq(getFetchedCount()), [&](size_t number) {
              return load(held, advanceBytes(channels[0].first,
                                             number * getBytes(piece)));
            });
      },
      [&] {
        Values elements;
        visit([&](Value address, Value exists) {
          elements.append(ifElse(exists,
                                 [&] { return Values{load(element, address)}; },
                                 {Number::of(element, 0).pack()}));
        });
        return toPieces(elements);
      });
}

SmallVector<Values> VectorRun::unpack(ArrayRef<Value> fetched) const {
  Values parts;
  for (const Value words : fetched) {
    const Value vector = reinterpret(words, piece);
    for (const int64_t part : llvm::seq(piece.getNumElements()))
      parts.push_back(extract(vector, part));
  }
  const size_t each = parts.size() / items / channels.size();
  SmallVector<Values> positions(items);
  for (const size_t channel : llvm::seq(channels.size())) {
    const Values elements = llvm::map_to_vector(llvm::seq(items), [&](int at) {
      const size_t from = (at * channels.size() + channel) * each;
      return Number::fromParts(ArrayRef(parts).slice(from, each)).pack();
    });
    for (auto [position, value] : llvm::zip_equal(positions, orient(elements)))
      position.push_back(value);
  }
  return positions;
}

void VectorRun::write(const Values &elements) const {
  const Values ordered = orient(elements);
  ifThen(
      isWhole(),
      [&] {
        for (auto [number, vector] : llvm::enumerate(toPieces(ordered)))
          store(vector,
                advanceBytes(channels[0].first, number * getBytes(piece)));
      },
      [&] {
        const Value *next = ordered.begin();
        visit([&](Value address, Value exists) {
          const Value value = *next++;
          ifThen(exists, [&] { store(value, address); });
        });
      });
}

Values fetchAll(ArrayRef<VectorRun> runs) {
  Values fetched;
  for (const VectorRun &run : runs)
    fetched.append(run.fetch());
  return fetched;
}

SmallVector<Values> unpackAll(ArrayRef<VectorRun> runs,
                              ArrayRef<Value> fetched) {
  SmallVector<Values> positions;
  for (const VectorRun &run : runs) {
    const SmallVector<Values> more =
        run.unpack(fetched.take_front(run.getFetchedCount()));
    fetched = fetched.drop_front(run.getFetchedCount());
    positions.resize(more.size());
    for (auto [position, elements] : llvm::zip_equal(positions, more))
      position.append(elements);
  }
  return positions;
}

SmallVector<Values> transpose(ArrayRef<Values> lists) {
  SmallVector<Values> turned(lists[0].size());
  for (const Values &list : lists)
    for (auto [other, value] : llvm::zip_equal(turned, list))
      other.push_back(value);
  return turned;
}

} // namespace gems
