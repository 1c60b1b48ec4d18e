#include "core/NamedCall.h"

#include "core/Layout.h"
#include "core/Ops.h"
#include "core/Signature.h"
#include "support/Failure.h"

#include <algorithm>

namespace gems::runtime {

std::string argumentName(int64_t Index) { return concat("argument ", Index); }

NamedCall::NamedCall(const char *Function, const gems_layout *Layouts,
                     int64_t Count)
    : Function(Function), Layouts(Layouts), Count(Count) {
  if (!Function)
    refuse("function", "is null");
  if (Count < 1 || Count > GEMS_MAX_ARGUMENTS)
    refuse("count", Count, " is outside 1 to ", GEMS_MAX_ARGUMENTS);
  if (!Layouts)
    refuse("layouts", "is null");
  for (int64_t I = 0; I < Count; ++I) {
    if (isScalar(Layouts[I]))
      checkType(argumentName(I), Layouts[I].dtype);
    else if (!isAbsent(Layouts[I]))
      checkLayout(argumentName(I), &Layouts[I]);
  }
}

int64_t NamedCall::firstTensor() const {
  for (int64_t I = 0; I < Count; ++I)
    if (Layouts[I].rank >= 0)
      return I;
  refuse("layouts", "has no tensor");
}

/// Whether `Entry` takes the request, with `Extra` more dimensions in each
/// tensor.
static bool takes(const gems_entry &Entry, const NamedCall &Request,
                  int Extra) {
  return std::equal(
      Request.Layouts, Request.Layouts + Request.Count, Entry.parameters,
      [&](const gems_layout &Given, const gems_parameter &Taken) {
        if (Taken.rank == GEMS_SCALAR_RANK)
          return isScalar(Given) && Given.dtype == Taken.dtype;
        if (isScalar(Given) || Taken.rank > GEMS_MAX_RANK)
          return false;
        // A tensor of rank 0 has no size that could say it is absent.
        if (isAbsent(Given))
          return Taken.rank > 0;
        return Given.dtype == Taken.dtype && Given.rank + Extra == Taken.rank;
      });
}

std::vector<gems_parameter>
NamedCall::findSignature(const Context &Owner, std::optional<int> LeastRank,
                         const char *Reason) const {
  std::vector<gems_parameter> Found;
  int Extra = 0;
  for (const gems_entry *Entry : findEntries(Owner, Function)) {
    if (Entry->parameter_count != Count)
      continue;
    if (Found.empty() && LeastRank) {
      int64_t First = firstTensor();
      if (Entry->parameters[First].rank < *LeastRank)
        continue;
      Extra = Entry->parameters[First].rank - Layouts[First].rank;
    }
    if (!takes(*Entry, *this, Extra))
      continue;
    if (Found.empty())
      Found.assign(Entry->parameters, Entry->parameters + Count);
    // Any of these entries may be chosen, so what one of them writes is
    // written.
    for (int64_t I = 0; I < Count; ++I)
      Found[I].written |= Entry->parameters[I].written;
  }
  if (!Found.empty())
    return Found;
  Call Wanted{Function, {}};
  for (int64_t I = 0; I < Count; ++I)
    Wanted.Arguments.push_back({Layouts[I]});
  fail(GEMS_NOT_SUPPORTED, "layouts: ", runtime::describe(Wanted),
       " is not supported: ", Reason);
}

std::optional<Call>
NamedCall::addOperands(Planner &Builder,
                       const std::vector<gems_parameter> &Signature) const {
  Call Wanted{Function, {}};
  bool HasWork = false;
  for (int64_t I = 0; I < Count; ++I) {
    const gems_parameter &Taken = Signature[I];
    bool Present = !isAbsent(Layouts[I]), Written = Taken.written != 0;
    Argument Added = Builder.addOperand(
        argumentName(I), Present ? &Layouts[I] : nullptr, Written);
    // A function may read an argument that it writes, or write only a part.
    if (Written && Taken.written != GEMS_RESULT)
      Added.Use = Access::Update;
    Wanted.Arguments.push_back(
        Present ? Added : Argument::absent(Taken.dtype, Taken.rank));
    HasWork |= Present && Written && elementCount(Layouts[I]) > 0;
  }
  return HasWork ? std::optional(std::move(Wanted)) : std::nullopt;
}

std::string NamedCall::describe() const {
  return concat("this call of ", Function);
}

Plan planCall(const std::shared_ptr<Context> &Owner, const NamedCall &Request,
              const gems_call_options &Options) {
  std::vector<gems_parameter> Signature = Request.findSignature(
      *Owner, std::nullopt, "no entry takes these types and ranks");
  Planner Builder(Owner, PlanKind::Call, Request.describe(), Options.stream);
  if (std::optional<Call> Wanted = Request.addOperands(Builder, Signature))
    Builder.addMainCall(*Wanted, Options.entry);
  return Builder.finish();
}

} // namespace gems::runtime
