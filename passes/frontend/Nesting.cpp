#include "passes/frontend/Nesting.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

using llvm::formatv;
using llvm::StringRef;

constexpr size_t mostBrackets = 500;
/// Each operator of an affine expression may add a level to its tree.
constexpr size_t mostOperators = 500;
/// Of an alias with the aliases in it written out. The locations of a traced
/// program take two levels for each frame of its stack.
constexpr size_t mostAliasDepth = 2000;
/// What the aliases in an alias may add to it. Each line could double that.
constexpr size_t mostAliasBytes = size_t{1} << 26;

static bool isOneOf(StringRef token, std::initializer_list<StringRef> tokens) {
  return llvm::is_contained(tokens, token);
}

static bool isWordPart(char c) {
  return llvm::isAlnum(c) || StringRef("_$.").contains(c);
}

static bool isSigil(char c) { return StringRef("#!%^@").contains(c); }

static StringRef skipBlanks(StringRef text) {
  while ((text = text.ltrim()).starts_with("//"))
    text = text.substr(text.find_first_of("\r\n"));
  return text;
}

/// The name, number, string or punctuation that `text` starts with.
static StringRef getFirstToken(StringRef text) {
  size_t end = 1;
  if (text.starts_with("->") || text.starts_with("<=")) {
    end = 2;
  } else if (text[0] == '"') {
    while (end < text.size() && text[end] != '"')
      end += text[end] == '\\' ? 2 : 1;
    ++end;
  } else if (llvm::isDigit(text[0]) ||
             (isSigil(text[0]) && text.size() > 1 && llvm::isDigit(text[1]))) {
    // An operator may follow digits with no space.
    end = text.find_if_not(llvm::isDigit, 1);
  } else if (isSigil(text[0])) {
    end = text.find_if([](char c) { return !isWordPart(c) && c != '-'; }, 1);
  } else if (isWordPart(text[0])) {
    end = text.find_if_not(isWordPart);
  }
  return text.take_front(end);
}

namespace {
/// Each `count` takes the next token, and returns the limit that it passes.
class Scanner {
public:
  std::optional<gems::Excess> scan(StringRef text) {
    for (text = skipBlanks(text); !text.empty();) {
      const StringRef token = getFirstToken(text);
      text = skipBlanks(text.drop_front(token.size()));
      if (open.empty())
        followDefinitions(token, text);
      for (const std::string &message :
           {countBrackets(token), countOperators(token), countAlias(token)})
        if (!message.empty())
          return gems::Excess{token, message};
    }
    return {};
  }

private:
  std::string countBrackets(StringRef token) {
    const size_t kind = StringRef("([{<").find(token[0]);
    if (kind != StringRef::npos && token.size() == 1)
      open.push_back(")]}>"[kind]);
    else if (!open.empty() && token[0] == open.back())
      open.pop_back();
    if (open.size() > mostBrackets)
      return formatv("brackets are nested more than {0} deep", mostBrackets);
    return {};
  }

  std::string countOperators(StringRef token) {
    // None of these lies inside an affine expression, and one lies between any
    // two numbers that may have signs.
    if (StringRef(",:=[]{}<>").contains(token[0]))
      operators = 0;
    operators += isOneOf(token, {"+", "-", "*", "floordiv", "ceildiv", "mod"});
    if (operators > mostOperators)
      return formatv("an expression has more than {0} operators",
                     mostOperators);
    return {};
  }

  /// A definition ends where a second value follows the first.
  void followDefinitions(StringRef token, StringRef rest) {
    const bool isValue =
        isSigil(token[0]) || isWordPart(token[0]) || token[0] == '"';
    if (isValue && !awaitsValue && !name.empty())
      aliases[std::exchange(name, {})] = defined;
    if ((token[0] == '#' || token[0] == '!') && rest.starts_with("=")) {
      name = token;
      defined = {};
    }
    awaitsValue = isOneOf(token, {"=", ":", "->"});
  }

  std::string countAlias(StringRef token) {
    if (name.empty() || token.data() == name.data())
      return {};
    const Extent inner = aliases.lookup(token);
    defined.depth = std::max(defined.depth, open.size() + inner.depth);
    defined.ownBytes += token.size();
    defined.addedBytes += inner.ownBytes + inner.addedBytes;
    if (defined.depth > mostAliasDepth)
      return formatv("with its aliases written out, {0} is nested more than "
                     "{1} deep",
                     name, mostAliasDepth);
    if (defined.addedBytes > mostAliasBytes)
      return formatv("with its aliases written out, {0} is longer than {1} MiB",
                     name, mostAliasBytes >> 20);
    return {};
  }

  struct Extent {
    size_t depth = 0, ownBytes = 0, addedBytes = 0;
  };

  /// The brackets that would close those which are open.
  std::string open;
  size_t operators = 0;
  llvm::StringMap<Extent> aliases;
  /// The alias that is being defined, if any.
  StringRef name;
  Extent defined;
  bool awaitsValue = false;
};
} // namespace

std::optional<gems::Excess> gems::findExcessNesting(StringRef text) {
  return Scanner().scan(text);
}
