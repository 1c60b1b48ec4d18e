// Kabsch alignment: finds the rotation between the two point clouds of each of
// many pairs, with one batched SVD of their 3x3 covariances.
#include <gems/gems.hpp>

#include <array>
#include <cmath>
#include <cstdio>
#include <random>

using Point = std::array<float, 3>;
using Matrix = std::array<Point, 3>;

constexpr int64_t Pairs = 1000;
constexpr int Points = 50;

static Matrix rotation(const std::array<float, 4> &Quaternion) {
  auto [W, X, Y, Z] = Quaternion;
  float S = 2 / (W * W + X * X + Y * Y + Z * Z);
  return {
      {{1 - S * (Y * Y + Z * Z), S * (X * Y - Z * W), S * (X * Z + Y * W)},
       {S * (X * Y + Z * W), 1 - S * (X * X + Z * Z), S * (Y * Z - X * W)},
       {S * (X * Z - Y * W), S * (Y * Z + X * W), 1 - S * (X * X + Y * Y)}}};
}

static float determinant(const Matrix &M) {
  return M[0][0] * (M[1][1] * M[2][2] - M[1][2] * M[2][1]) -
         M[0][1] * (M[1][0] * M[2][2] - M[1][2] * M[2][0]) +
         M[0][2] * (M[1][0] * M[2][1] - M[1][1] * M[2][0]);
}

/// The sum of q p^T over a cloud of points p and their images q = Turn p. A
/// flat cloud gives a singular matrix.
static Matrix covariance(const Matrix &Turn, bool Flat, std::mt19937 &Random) {
  std::normal_distribution<float> Normal;
  Matrix Sum{};
  for (int N = 0; N < Points; ++N) {
    Point P{Normal(Random), Normal(Random), Flat ? 0 : Normal(Random)};
    for (int I = 0; I < 3; ++I) {
      float Q = Turn[I][0] * P[0] + Turn[I][1] * P[1] + Turn[I][2] * P[2];
      for (int J = 0; J < 3; ++J)
        Sum[I][J] += Q * P[J];
    }
  }
  return Sum;
}

/// U V^H, with the weakest direction turned round if that would be a mirror.
static Matrix bestRotation(const Matrix &U, const Matrix &Vh) {
  float Sign = std::copysign(1.0F, determinant(U) * determinant(Vh));
  Matrix R;
  for (int I = 0; I < 3; ++I)
    for (int J = 0; J < 3; ++J)
      R[I][J] =
          U[I][0] * Vh[0][J] + U[I][1] * Vh[1][J] + Sign * U[I][2] * Vh[2][J];
  return R;
}

int main(int Count, char **Arguments) try {
  bool Emulate = Count == 2 && Arguments[1] == std::string("--emulate");
  if (Count > 1 && !Emulate)
    throw std::invalid_argument("the only option is --emulate");

  std::mt19937 Random(1);
  std::normal_distribution<float> Normal;
  std::vector<Matrix> Truth, Covariances;
  for (int64_t I = 0; I < Pairs; ++I) {
    Truth.push_back(rotation(
        {Normal(Random), Normal(Random), Normal(Random), Normal(Random)}));
    Covariances.push_back(covariance(Truth.back(), I % 2 == 1, Random));
  }

  gems::Handle Device(Emulate ? GEMS_TARGET_CPU : GEMS_TARGET_CUDA);
  gems::Layout Square(GEMS_F32, {Pairs, 3, 3}), Values(GEMS_F32, {Pairs, 3});
  gems::Buffer A(Device, Square.bytes()), U(Device, Square.bytes()),
      S(Device, Values.bytes()), Vh(Device, Square.bytes());
  A.upload(Covariances.data());
  gems::svd(Device, {A.data(), Square}, {U.data(), Square}, {S.data(), Values},
            {Vh.data(), Square});
  std::vector<Matrix> Left(Pairs), Right(Pairs);
  U.download(Left.data());
  Vh.download(Right.data());

  int64_t Recovered = 0;
  for (int64_t N = 0; N < Pairs; ++N) {
    Matrix Found = bestRotation(Left[N], Right[N]);
    float Error = 0;
    for (int I = 0; I < 3; ++I)
      for (int J = 0; J < 3; ++J)
        Error = std::hypot(Error, Found[I][J] - Truth[N][I][J]);
    Recovered += Error < 1e-5F;
  }
  std::printf("%ld of %ld rotations recovered to 1e-5\n", Recovered, Pairs);
  return Recovered != Pairs;
} catch (const std::exception &Cause) {
  std::fprintf(stderr, "kabsch: %s\n", Cause.what());
  return 2;
}
