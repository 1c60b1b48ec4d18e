// Strided tensors on the host, for mock entries and their references.
#ifndef GEMS_TEST_RUNTIME_STRIDED_H
#define GEMS_TEST_RUNTIME_STRIDED_H

#include "Mock.h"

#include <numeric>
#include <random>

namespace gems::test {

inline void forEachIndex(const Sizes &Shape,
                         const std::function<void(const Sizes &)> &Visit) {
  int64_t Count = Layout(GEMS_U8, Shape).elements();
  Sizes Index(Shape.size());
  for (int64_t Flat = 0; Flat < Count; ++Flat) {
    int64_t Rest = Flat;
    for (size_t Dim = Shape.size(); Dim-- > 0; Rest /= Shape[Dim])
      Index[Dim] = Rest % Shape[Dim];
    Visit(Index);
  }
}

template <typename T>
struct View {
  /// Takes the next tensor off an entry's words.
  static View take(const int64_t *&Words, ptrdiff_t Rank) {
    View Taken{pointer<T>(*Words),
               {Words + 1, Words + 1 + Rank},
               {Words + 1 + Rank, Words + 1 + 2 * Rank}};
    Words += 1 + 2 * Rank;
    return Taken;
  }

  T &operator[](const Sizes &Index) const {
    return Data[std::inner_product(Index.begin(), Index.end(), Strides.begin(),
                                   int64_t(0))];
  }

  View firstOf(int64_t Batch) const {
    View Part = *this;
    if (Batch != GEMS_PLANNED_BATCH)
      Part.Shape[0] = Batch;
    return Part;
  }

  T *Data;
  Sizes Shape, Strides;
};

/// Storage with gaps, under permuted and reversed dimensions.
template <typename T>
struct Tensor {
  Tensor(int32_t Type, const Sizes &Shape, std::mt19937 &Random)
      : Form(Type, Shape) {
    Sizes Order(Shape.size());
    std::iota(Order.rbegin(), Order.rend(), 0);
    bool IsDense = Random() % 3 == 0;
    if (!IsDense && Random() % 2)
      std::shuffle(Order.begin(), Order.end(), Random);
    int64_t Stride = 1;
    for (int64_t Dim : Order) {
      bool IsReversed = !IsDense && Random() % 4 == 0;
      Form.strides[Dim] = IsReversed ? -Stride : Stride;
      First += IsReversed ? Stride * (Shape[Dim] - 1) : 0;
      Stride = Stride * Shape[Dim] + (!IsDense && Random() % 2);
    }
    for (int64_t I = 0; I < Stride; ++I)
      Storage.push_back(static_cast<T>(Random() % 5000 * 2 + 1));
  }

  T *data() { return Storage.data() + First; }
  View<T> view() {
    return {data(), Form.shape(), {Form.strides, Form.strides + Form.rank}};
  }

  Layout Form;
  std::vector<T> Storage;
  int64_t First = 0;
};

} // namespace gems::test

#endif // GEMS_TEST_RUNTIME_STRIDED_H
