#include "passes/scan/ColumnAccess.h"

#include "dialect/Elements.h"
#include "passes/emit/Control.h"

#include <numeric>

using namespace mlir;

namespace gems {

ColumnAccess::ColumnAccess(ScanOp op, const Lines &lines, int items,
                           bool usesVectors)
    : lines(lines), items(items), usesVectors(usesVectors),
      reverse(op.getReverse()), views(lines.arrays), mostPadding(i64(0)) {
  for (View &view : views) {
    Value &stride = view.strides[3];
    view.address =
        advance(view.address, view.element,
                select(reverse, (lines.getLength() - 1) * stride, 0));
    stride = select(reverse, -stride, stride);
  }
  if (!usesVectors)
    return;
  const SmallVector<int32_t> singles(lines.ins.size(), 1);
  size_t next = 0;
  for (const int32_t count : op.getChannels().value_or(singles))
    inGroups.push_back(findGroup(std::exchange(next, next + count), count));
  for (; next < views.size(); ++next)
    outGroups.push_back(findGroup(next, 1));

  const View &leading = getLeading();
  const int64_t mask =
      std::gcd<int64_t>(items, vectorBytes / getByteSize(leading.element)) - 1;
  Value ends = lines.getLength();
  for (const int dim : llvm::seq(Lines::rank - 1))
    ends = ends | select(lines.sizes[dim] > 1, leading.strides[dim], 0);
  mostPadding =
      select(eq(leading.strides[3], 1) & ne(ends & mask, 0), i64(mask), 0);
}

ColumnAccess::Group ColumnAccess::findGroup(size_t first, size_t count) const {
  const View &model = lines.arrays[first];
  Value isDense = eq(model.strides[3], count);
  for (const size_t channel : llvm::seq<size_t>(1, count)) {
    const View &view = lines.arrays[first + channel];
    isDense = isDense & i1(view.element == model.element) &
              eq(getAddress(view.address) - getAddress(model.address),
                 channel * getByteSize(model.element));
    for (auto [mine, theirs] : llvm::zip_equal(view.strides, model.strides))
      isDense = isDense & eq(mine, theirs);
  }
  return {first, count, isDense};
}

ColumnAccess::Line ColumnAccess::locate(const Values &index,
                                        Value exists) const {
  Line line{{}, exists, {}};
  for (const View &view : views)
    line.origins.push_back(view.getElement(index));
  Value offset = i64(0);
  for (auto [place, stride] : llvm::zip(index, getLeading().strides))
    offset = offset + toI64(place) * stride;
  line.padding =
      select(reverse, -(offset + lines.getLength()), offset) & mostPadding;
  return line;
}

ColumnAccess::Run ColumnAccess::getRun(const Line &line, Value start,
                                       Value end) const {
  if (!usesVectors)
    return {line, start,
            select(line.exists, toI32(clamp(end - start, 0, items)), 0)};
  const Value first = max(start - line.padding, 0);
  const Value last =
      min(min(start + items, end) - line.padding, lines.getLength());
  return {line, first, select(line.exists, toI32(max(last - first, 0)), 0)};
}

SmallVector<VectorRun, 1> ColumnAccess::getVectors(const Run &run,
                                                   ArrayRef<Group> some) const {
  return llvm::map_to_vector<1>(some, [&](const Group &group) {
    SmallVector<VectorRun::Channel> channels;
    for (const size_t array : llvm::seq(group.first, group.first + group.count))
      channels.push_back({advance(run.line.origins[array], views[array].element,
                                  run.first * views[array].strides[3]),
                          lines.arrays[array].strides[3]});
    return VectorRun(views[group.first].element, channels, group.isDense,
                     run.count, items, reverse);
  });
}

/// Visits each item, with its address in the arrays [from, to). A branch for
/// full runs would save instructions, but makes the kernel a third slower.
void ColumnAccess::visitItems(const Run &run, size_t from, size_t to,
                              Visit visit) const {
  Values at(ArrayRef(run.line.origins).slice(from, to - from));
  for (const int item : llvm::seq(items)) {
    for (auto [address, view] : llvm::zip(at, ArrayRef(views).drop_front(from)))
      address =
          advance(address, view.element,
                  item == 0 ? run.first * view.strides[3] : view.strides[3]);
    visit(item, at, item < run.count);
  }
}

Values ColumnAccess::fetch(const Run &run) const {
  if (usesVectors)
    return fetchAll(getVectors(run, inGroups));
  const Values zeros = llvm::map_to_vector(lines.ins, [](const View &in) {
    return Number::of(getStorageType(in.element), 0).pack();
  });
  Values loaded;
  visitItems(run, 0, zeros.size(), [&](int, const Values &at, Value exists) {
    auto loadEach = [&] {
      Values elements;
      for (auto [in, address] : llvm::zip_equal(lines.ins, at))
        elements.push_back(load(in.element, address));
      return elements;
    };
    loaded.append(ifElse(exists, loadEach, zeros));
  });
  return loaded;
}

SmallVector<Values> ColumnAccess::unpack(const Run &run,
                                         const Values &fetched) const {
  if (usesVectors)
    return unpackAll(getVectors(run, inGroups), fetched);
  SmallVector<Values> elements;
  for (size_t from = 0; from < fetched.size(); from += lines.ins.size())
    elements.emplace_back(ArrayRef(fetched).slice(from, lines.ins.size()));
  return elements;
}

void ColumnAccess::write(const Run &run, ArrayRef<Values> outputs) const {
  if (usesVectors) {
    for (auto [target, elements] :
         llvm::zip_equal(getVectors(run, outGroups), transpose(outputs)))
      target.write(elements);
    return;
  }
  visitItems(run, lines.ins.size(), views.size(),
             [&](int item, const Values &at, Value exists) {
               ifThen(exists, [&] {
                 for (auto [result, address] :
                      llvm::zip_equal(outputs[item], at))
                   store(result, address);
               });
             });
}

} // namespace gems
