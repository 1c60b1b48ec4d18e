#include "Npy.h"

#include "support/Text.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <fstream>
#include <map>
#include <numeric>
#include <optional>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

namespace gems::support {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr uint32_t maxHeaderBytes = 1 << 20;

struct Header {
  std::optional<std::string> descr;
  std::optional<bool> fortranOrder;
  std::optional<Shape> shape;
};

/// Reads the Python dictionary at the head of a file.
class HeaderParser {
public:
  explicit HeaderParser(std::string_view text) : rest(text) {}

  Header parse() {
    Header header;
    expect("{");
    parseItems("}", [&] {
      std::string key = parseString();
      expect(":");
      if (key == "descr" && accept("["))
        fail("structured types are not supported");
      if (key == "descr")
        header.descr = parseString();
      else if (key == "fortran_order")
        header.fortranOrder = parseBool();
      else if (key == "shape")
        header.shape = parseShape();
      else
        malformed();
    });
    if (!header.descr || !header.fortranOrder || !header.shape)
      malformed();
    return header;
  }

private:
  [[noreturn]] static void malformed() { fail("the .npy header is malformed"); }

  void skipSpace() {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\n"), rest.size()));
  }
  bool accept(std::string_view token) {
    skipSpace();
    if (rest.substr(0, token.size()) != token)
      return false;
    rest.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!accept(token))
      malformed();
  }
  template <typename ParseItem>
  void parseItems(std::string_view close, ParseItem parseItem) {
    while (!accept(close)) {
      parseItem();
      if (!accept(","))
        return expect(close);
    }
  }

  std::string parseString() {
    std::string_view quote = accept("\"") ? "\"" : (expect("'"), "'");
    std::string text(rest.substr(0, rest.find(quote)));
    rest.remove_prefix(text.size());
    expect(quote);
    // Messages quote it, and a terminal must not act on it.
    std::replace_if(
        text.begin(), text.end(), [](char c) { return c < ' ' || c > '~'; },
        '?');
    return text;
  }
  bool parseBool() { return accept("True") || (expect("False"), false); }
  Shape parseShape() {
    Shape shape;
    expect("(");
    parseItems(")", [&] {
      skipSpace();
      int64_t size = 0;
      auto [end, error] =
          std::from_chars(rest.data(), rest.data() + rest.size(), size);
      if (error != std::errc() || size < 0)
        malformed();
      rest.remove_prefix(end - rest.data());
      accept("L"); // as Python 2 wrote sizes
      shape.push_back(size);
    });
    return shape;
  }

  std::string_view rest;
};

/// Without the byte order: "f4".
std::string typeCode(const ElementType &type) {
  return concat(type.kind, type.bytes);
}

/// NumPy's other spellings, with the sizes that it gives them on 64-bit Linux.
const std::map<std::string, std::string> typeAliases = {
    {"?", "b1"},       {"B", "u1"},       {"b", "i1"},
    {"h", "i2"},       {"i", "i4"},       {"l", "i8"},
    {"q", "i8"},       {"p", "i8"},       {"n", "i8"},
    {"e", "f2"},       {"f", "f4"},       {"d", "f8"},
    {"F", "c8"},       {"D", "c16"},      {"ubyte", "u1"},
    {"byte", "i1"},    {"short", "i2"},   {"intc", "i4"},
    {"int", "i8"},     {"long", "i8"},    {"longlong", "i8"},
    {"half", "f2"},    {"single", "f4"},  {"double", "f8"},
    {"float", "f8"},   {"csingle", "c8"}, {"cdouble", "c16"},
    {"complex", "c16"}};

gems_dtype parseDescr(const std::string &descr) {
  std::string code = descr.substr(descr.find_first_of("<>|=") == 0);
  if (auto alias = typeAliases.find(code); alias != typeAliases.end())
    code = alias->second;
  std::vector<const char *> known;
  for (const ElementType &type : elementTypes) {
    if (type.dtype == GEMS_BF16)
      continue;
    if (code == typeCode(type) || code == type.numpyName)
      return type.dtype;
    known.push_back(type.numpyName);
  }
  fail("the type '", descr, "' is not supported; the types are ",
       join(known, ", "));
}

Header readHeader(std::istream &file) {
  std::string start(magic.size() + 2, 0);
  file.read(start.data(), start.size());
  if (start.find("PK\3\4") == 0 || start.find("PK\5\6") == 0)
    fail("this is a zip archive, such as an .npz, not a .npy file; unzip it, "
         "or write one array with numpy.save");
  if (!file || start.find(magic) != 0)
    fail("not a .npy file");
  int major = uint8_t(start[magic.size()]);
  if (major < 1 || major > 3)
    fail(".npy format ", major, " is not supported; formats 1 to 3 are");
  uint32_t length = 0;
  file.read(reinterpret_cast<char *>(&length), major == 1 ? 2 : 4);
  if (length > maxHeaderBytes)
    fail("the .npy header is longer than ", maxHeaderBytes, " bytes");
  std::string text(length, 0);
  if (!file.read(text.data(), length))
    fail("the file ends inside its header");
  return HeaderParser(text).parse();
}

Array read(const std::string &path) {
  std::error_code error;
  int64_t fileBytes = std::filesystem::file_size(path, error);
  if (error)
    fail(error == std::errc::not_supported ? "not a regular file"
                                           : error.message());
  std::ifstream file(path, std::ios::binary);
  if (!file)
    fail(std::strerror(errno));
  Header header = readHeader(file);
  if (header.shape->size() > GEMS_MAX_RANK)
    fail(header.shape->size(), " dimensions are more than the limit of ",
         GEMS_MAX_RANK);

  gems_dtype dtype = parseDescr(*header.descr);
  std::vector<int> order(header.shape->size());
  std::iota(order.begin(), order.end(), 0);
  if (*header.fortranOrder)
    std::reverse(order.begin(), order.end());
  Placement placement = Placement::ordered(dtype, *header.shape, order);
  int64_t bytes = placement.storageBytes(), left = fileBytes - file.tellg();
  if (bytes > left)
    fail("the file is truncated: its shape needs ", bytes,
         " bytes of data, and it holds ", left);

  Array array(placement);
  std::byte *data = array.storage();
  if (!file.read(reinterpret_cast<char *>(data), bytes))
    fail("reading the data failed");
  if (header.descr->front() == '>')
    for (int64_t at = 0, width = describe(realType(dtype)).bytes; at < bytes;
         at += width)
      std::reverse(data + at, data + at + width);
  // NumPy takes any non-zero byte as true; the kernels take only 1.
  if (dtype == GEMS_BOOL)
    std::replace_if(
        data, data + bytes, [](std::byte b) { return b != std::byte(0); },
        std::byte(1));
  return array;
}

} // namespace

Array readNpy(const std::string &path) {
  try {
    return read(path);
  } catch (const std::runtime_error &error) {
    fail(path, ": ", error.what());
  }
}

void stageNpy(OutputFile &file, const Array &array) {
  const ElementType &type = describe(array.dtype());
  std::string text =
      concat("{'descr': '", type.bytes == 1 ? '|' : '<', typeCode(type),
             "', 'fortran_order': False, 'shape': (", join(array.sizes(), ", "),
             array.sizes().size() == 1 ? "," : "", "), }");
  // The data starts at a multiple of 64 bytes.
  text.append(63 - (magic.size() + 4 + text.size()) % 64, ' ').push_back('\n');
  char versionAndLength[] = {1, 0, char(text.size()), char(text.size() >> 8)};
  file.stage({magic,
              {versionAndLength, sizeof versionAndLength},
              text,
              {reinterpret_cast<const char *>(array.storage()),
               size_t(array.placement().storageBytes())}});
}

} // namespace gems::support
