// A value of the wrong kind for its parameter is converted or refused.
#include "Mock.h"

#include <cmath>

namespace gems::test {
namespace {

gems_value Received;

class Scalars : public testing::Test {
protected:
  Scalars() {
    for (int32_t Type :
         {GEMS_F32, GEMS_F64, GEMS_BOOL, GEMS_U8, GEMS_I8, GEMS_I32, GEMS_I64})
      Module
          .add("f", gems_dtype_name(Type), {scalar(Type), output(GEMS_F32, 0)})
          .run = [](const int64_t *Words, const gems_device_limits *, void *,
                    gems_launcher *) {
        std::memcpy(&Received, Words, sizeof Received);
        return 0;
      };
    Module.loadInto(Device);
  }

  CallPlan plan(int32_t Type) const {
    return {Device, "f", {Layout::scalar(Type), {GEMS_F32, {}}}};
  }

  template <typename Element = Value>
  gems_value pass(int32_t Type, Value Given) {
    plan(Type).execute(std::vector<Element>{Given, tensorValue(&Out)}, {});
    return Received;
  }

  MockModule Module;
  Handle Device{GEMS_TARGET_CPU};
  float Out = 0;
};

TEST_F(Scalars, ConvertsAnIntegerForARealParameter) {
  EXPECT_EQ(pass(GEMS_F32, integerValue(2)).real, 2);
  EXPECT_EQ(pass(GEMS_F64, integerValue(-16777217)).real, -16777217);
  // Just above a tie between two f32, by less than a double holds.
  int64_t Large = (int64_t(1) << 60) + (int64_t(1) << 36) + 1;
  EXPECT_EQ(pass(GEMS_F32, integerValue(Large)).real, 0x1p60 + 0x1p37);
  EXPECT_EQ(pass(GEMS_F64, realValue(5e-324)).real, 5e-324);
}

TEST_F(Scalars, ConvertsOnlyAWholeRealForAnIntegerParameter) {
  EXPECT_EQ(pass(GEMS_I32, realValue(-3)).integer, -3);
  EXPECT_EQ(pass(GEMS_I64, realValue(-0x1p63)).integer, INT64_MIN);
  for (double Bad : {0.5, 0x1p63, double(NAN), -double(INFINITY)})
    EXPECT_REFUSED("argument 0: is a real number that is no i64",
                   pass(GEMS_I64, realValue(Bad)));
}

TEST_F(Scalars, RefusesAnIntegerThatItsTypeCannotHold) {
  EXPECT_EQ(pass(GEMS_I8, integerValue(-128)).integer, -128);
  EXPECT_EQ(pass(GEMS_U8, integerValue(255)).integer, 255);
  EXPECT_EQ(pass(GEMS_BOOL, integerValue(256)).integer, 1);
  EXPECT_REFUSED("argument 0: 128 is outside the range of i8",
                 pass(GEMS_I8, integerValue(128)));
  EXPECT_REFUSED("range of u8", pass(GEMS_U8, integerValue(-1)));
  EXPECT_REFUSED("range of i32", pass(GEMS_I32, realValue(0x1p31)));
}

TEST_F(Scalars, TellsTensorsFromNumbers) {
  EXPECT_REFUSED("argument 0: is a tensor", pass(GEMS_I64, tensorValue(&Out)));
  EXPECT_REFUSED(
      "argument 1: is a number",
      plan(GEMS_I64).execute({integerValue(1), integerValue(64)}, {}));
}

TEST_F(Scalars, RefusesABareUnionThatHoldsTheOtherKind) {
  EXPECT_EQ(pass<gems_value>(GEMS_F32, realValue(-2.5)).real, -2.5);
  EXPECT_TRUE(std::isnan(pass<gems_value>(GEMS_F64, realValue(-NAN)).real));
  EXPECT_EQ(pass<gems_value>(GEMS_F64, integerValue(0)).real, 0);
  EXPECT_EQ(pass<gems_value>(GEMS_I64, integerValue(-9)).integer, -9);
  for (int64_t Integer : {2, -2})
    EXPECT_REFUSED("seems to hold no f32",
                   pass<gems_value>(GEMS_F32, integerValue(Integer)));
  EXPECT_REFUSED("seems to hold no i64",
                 pass<gems_value>(GEMS_I64, realValue(2)));
}

} // namespace
} // namespace gems::test
