#include "core/Layout.h"

#include "support/Failure.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>

namespace {

struct TypeInfo {
  const char *Name;
  int64_t Bytes;
};

/// Indexed by gems_dtype.
constexpr TypeInfo Types[] = {
    {"f16", 2},  {"bf16", 2}, {"f32", 4}, {"f64", 8}, {"c64", 8}, {"c128", 16},
    {"bool", 1}, {"u8", 1},   {"i8", 1},  {"i16", 2}, {"i32", 4}, {"i64", 8}};

bool isType(int32_t Type) {
  return Type >= 0 && Type < static_cast<int32_t>(std::size(Types));
}

} // namespace

int64_t gems_dtype_bytes(int32_t Type) {
  return isType(Type) ? Types[Type].Bytes : 0;
}

const char *gems_dtype_name(int32_t Type) {
  return isType(Type) ? Types[Type].Name : nullptr;
}

int32_t gems_real_dtype(int32_t Type) {
  if (Type == GEMS_C64)
    return GEMS_F32;
  return Type == GEMS_C128 ? GEMS_F64 : Type;
}

int32_t gems_cumprod_dtype(int32_t Type) {
  return isType(Type) && !gems::runtime::isFloating(Type) ? GEMS_I64 : Type;
}

namespace gems::runtime {

bool isComplex(int32_t Type) { return Type == GEMS_C64 || Type == GEMS_C128; }

bool isFloating(int32_t Type) { return Type >= GEMS_F16 && Type <= GEMS_C128; }

void checkType(const std::string &Name, int32_t Type) {
  if (!isType(Type))
    refuse(Name, Type, " is no element type");
}

int64_t scalarWord(const std::string &Name, int32_t Type, int64_t Given) {
  if (Type == GEMS_BOOL)
    return Given != 0;
  if (isFloating(Type) || Type == GEMS_I64)
    return Given;
  int64_t Values = int64_t(1) << 8 * gems_dtype_bytes(Type);
  int64_t Least = Type == GEMS_U8 ? 0 : -Values / 2;
  if (Given < Least || Given >= Least + Values)
    refuse(Name, Given, " is outside the range of ", gems_dtype_name(Type));
  return Given;
}

static void checkSizes(const std::string &Name, int32_t Type,
                       const std::vector<int64_t> &Sizes) {
  checkType(Name, Type);
  // Zeros are left out, so that a product of any of the sizes is safe.
  int64_t Bytes = gems_dtype_bytes(Type);
  for (int64_t Size : Sizes) {
    if (Size < 0)
      refuse(Name, "the sizes ", describe(Sizes), " include a negative one");
    if (Size > MaxBytes / Bytes)
      refuse(Name, "the sizes ", describe(Sizes),
             " overflow the limit of 2^60 bytes");
    Bytes *= std::max<int64_t>(Size, 1);
  }
}

const gems_layout &checkLayout(const std::string &Name,
                               const gems_layout *Layout) {
  if (!Layout)
    refuse(Name, "the layout is null");
  if (Layout->rank < 0 || Layout->rank > GEMS_MAX_RANK)
    refuse(Name, "rank ", Layout->rank, " is outside 0 to ", GEMS_MAX_RANK);
  checkSizes(Name, Layout->dtype, sizesOf(*Layout));
  if (elementCount(*Layout) == 0)
    return *Layout;

  int64_t Room = MaxBytes / gems_dtype_bytes(Layout->dtype);
  for (int Dim = 0; Dim < Layout->rank; ++Dim) {
    int64_t Steps = Layout->sizes[Dim] - 1, Stride = Layout->strides[Dim];
    if (Steps == 0)
      continue;
    if (Stride > Room / Steps || Stride < -(Room / Steps))
      refuse(Name, "the stride ", Stride, " of dimension ", Dim,
             " overflows the limit of 2^60 bytes");
    Room -= std::abs(Stride) * Steps;
  }
  return *Layout;
}

gems_layout denseLayout(int32_t Type, const std::vector<int64_t> &Sizes) {
  checkSizes("layout", Type, Sizes);
  gems_layout Layout{Type, static_cast<int32_t>(Sizes.size()), {}, {}};
  int64_t Stride = 1;
  for (int Dim = Layout.rank - 1; Dim >= 0; --Dim) {
    Layout.sizes[Dim] = Sizes[Dim];
    Layout.strides[Dim] = Stride;
    Stride *= std::max<int64_t>(Sizes[Dim], 1);
  }
  return Layout;
}

gems_layout denseLike(const gems_layout &Layout, int Fastest) {
  std::vector<int64_t> Sizes = sizesOf(Layout);
  if (Fastest < 0)
    return denseLayout(Layout.dtype, Sizes);
  std::rotate(Sizes.begin() + Fastest, Sizes.begin() + Fastest + 1,
              Sizes.end());
  gems_layout Dense = denseLayout(Layout.dtype, Sizes);
  for (int64_t *Values : {Dense.sizes, Dense.strides})
    std::rotate(Values + Fastest, Values + Dense.rank - 1, Values + Dense.rank);
  return Dense;
}

std::vector<int64_t> sizesOf(const gems_layout &Layout) {
  return {Layout.sizes, Layout.sizes + std::max(Layout.rank, 0)};
}

int64_t elementCount(const gems_layout &Layout) {
  int64_t Count = 1;
  for (int Dim = 0; Dim < Layout.rank; ++Dim)
    Count *= Layout.sizes[Dim];
  return Count;
}

std::string describe(const std::vector<int64_t> &Sizes) {
  std::string Text;
  for (int64_t Size : Sizes)
    Text += (Text.empty() ? "" : ", ") + std::to_string(Size);
  return "[" + Text + "]";
}

std::string describe(const gems_layout &Layout) {
  if (isAbsent(Layout))
    return "absent";
  return gems_dtype_name(Layout.dtype) +
         (isScalar(Layout) ? "" : describe(sizesOf(Layout)));
}

} // namespace gems::runtime
