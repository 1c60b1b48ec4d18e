#include "Csv.h"

#include "support/OutputFile.h"
#include "support/Text.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <fstream>

using namespace gems::support;

namespace gems::bench {

std::string Row::get(const std::string &column) const {
  for (const auto &[name, text] : cells)
    if (name == column)
      return text;
  return "";
}

std::string Row::require(const std::string &column) const {
  std::string text = get(column);
  if (!text.empty())
    return text;
  std::vector<std::string> names;
  for (const auto &cell : cells)
    names.push_back(cell.first);
  if (std::count(names.begin(), names.end(), column))
    fail("the column '", column, "' is empty");
  fail("the column '", column, "' is missing; the first line names '",
       join(names, "', '"), "'");
}

int Row::choice(const std::string &column,
                const std::vector<std::string> &choices) const {
  std::string text = get(column);
  if (text.empty())
    return 0;
  auto found = std::find(choices.begin(), choices.end(), text);
  if (found == choices.end())
    fail(column, ": '", text, "' is not one of ", join(choices, ", "));
  return found - choices.begin();
}

void Row::set(const std::string &column, const std::string &text) {
  for (auto &cell : cells)
    if (cell.first == column) {
      cell.second = text;
      return;
    }
  cells.emplace_back(column, text);
}

void Row::set(const std::string &column, double number) {
  set(column, concat(number));
}

int64_t parseInteger(const std::string &column, const std::string &text,
                     int64_t least) {
  int64_t value = 0;
  const char *end = text.data() + text.size();
  std::from_chars_result parsed = std::from_chars(text.data(), end, value);
  if (parsed.ec != std::errc() || parsed.ptr != end || value < least)
    fail(column, ": '", text, "' is not an integer of at least ", least);
  return value;
}

std::vector<int64_t> parseShape(const std::string &column,
                                const std::string &text) {
  std::vector<int64_t> sizes;
  std::istringstream shape(text + "x");
  for (std::string size; std::getline(shape, size, 'x');)
    sizes.push_back(parseInteger(column, size, 1));
  return sizes;
}

namespace {
using Record = std::vector<std::string>;

/// Quotes are as in RFC 4180, and one that does not start its cell is text.
/// Spaces around a cell are dropped. The first of a comma, a semicolon and a
/// tab that follows a cell of the header separates all cells.
class RecordReader {
public:
  explicit RecordReader(std::string_view text) : text(text) {}

  /// The next record with a cell that is not empty; empty at the end.
  Record next() {
    while (at < text.size()) {
      start = at;
      Record cells{readCell()};
      while (at < text.size() && !isOneOf(text[at], lineEnds)) {
        separators = text[at++];
        cells.push_back(readCell());
      }
      ++at;
      if (std::any_of(cells.begin(), cells.end(),
                      [](auto &cell) { return !cell.empty(); })) {
        width = width ? width : cells.size();
        return cells;
      }
    }
    return {};
  }

  /// Fails, naming the line on which the latest record starts.
  template <typename... Parts>
  [[noreturn]] void refuse(const Parts &...parts) const {
    int line = 1;
    for (size_t i = 0; i < start; ++i)
      line += text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n');
    fail("line ", line, ": ", parts...);
  }

private:
  static constexpr std::string_view lineEnds = "\r\n", spaces = " \t";

  static bool isOneOf(char c, std::string_view set) {
    return set.find(c) != set.npos;
  }
  bool endsCell() const {
    return at == text.size() || isOneOf(text[at], lineEnds) ||
           isOneOf(text[at], separators);
  }
  void skipSpaces() {
    while (!endsCell() && isOneOf(text[at], spaces))
      ++at;
  }

  std::string readCell() {
    skipSpaces();
    std::string cell;
    if (!endsCell() && text[at] == '"')
      cell = readQuoted();
    while (!endsCell())
      cell += text[at++];
    cell.erase(cell.find_last_not_of(spaces) + 1);
    return cell.erase(0, cell.find_first_not_of(spaces));
  }

  /// Text may follow the closing quote only on the line of the opening one.
  std::string readQuoted() {
    std::string cell;
    for (++at;; cell += text[at++]) {
      if (at == text.size())
        refuseQuote();
      if (text[at] != '"')
        continue;
      if (text.substr(++at, 1) != "\"")
        break;
    }
    skipSpaces();
    // Two stray quotes make one cell of the rows between them.
    size_t inside = std::count(cell.begin(), cell.end(), separators[0]);
    if (cell.find_first_of(lineEnds) != cell.npos &&
        (!endsCell() || inside + 1 >= width))
      refuseQuote();
    return cell;
  }

  [[noreturn]] void refuseQuote() const {
    refuse("a quote opens a cell and is not closed in its row; put the cell "
           "in quotes, and double each quote inside it");
  }

  std::string_view text;
  std::string separators = ",;\t";
  size_t at = 0, start = 0, width = 0;
};
} // namespace

/// In lower case, with no spaces or other unprintable bytes.
static std::string normalizeName(const std::string &written) {
  std::string name;
  for (unsigned char c : written)
    if (std::isgraph(c))
      name += std::tolower(c);
  return name;
}

static std::vector<Row> parseCsv(std::string_view text) {
  constexpr std::string_view byteOrderMark = "\xef\xbb\xbf";
  if (text.substr(0, byteOrderMark.size()) == byteOrderMark)
    text.remove_prefix(byteOrderMark.size());
  if (text.find('\0') != text.npos)
    fail("the file is UTF-16 or not text; save it as CSV in UTF-8");
  RecordReader reader(text);
  Record columns = reader.next(), cells;
  if (columns.empty())
    fail("cannot read a line of column names");
  std::transform(columns.begin(), columns.end(), columns.begin(),
                 normalizeName);
  for (const std::string &name : columns)
    if (!name.empty() && std::count(columns.begin(), columns.end(), name) > 1)
      reader.refuse("two columns are named '", name, "'");

  std::vector<Row> rows;
  while (!(cells = reader.next()).empty()) {
    for (size_t i = columns.size(); i < cells.size(); ++i)
      if (!cells[i].empty())
        reader.refuse("there are ", cells.size(),
                      " cells, but the first line "
                      "names only ",
                      columns.size(), ": ", join(columns, ", "));
    cells.resize(columns.size());
    Row &row = rows.emplace_back();
    for (size_t i = 0; i < columns.size(); ++i)
      row.set(columns[i], cells[i]);
  }
  return rows;
}

std::vector<Row> readCsv(const std::string &path) {
  std::ifstream file(path, std::ios::binary);
  if (!file)
    fail(path, ": ", std::strerror(errno));
  try {
    return parseCsv(concat(file.rdbuf()));
  } catch (const std::runtime_error &error) {
    fail(path, ": ", error.what());
  }
}

static std::string quote(const std::string &field) {
  if (field.find_first_of(",\"\r\n") == std::string::npos)
    return field;
  std::string quoted = "\"";
  for (char c : field)
    quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

void writeCsv(const std::string &path, const std::vector<Row> &rows) {
  Row header;
  for (const Row &row : rows)
    for (const auto &cell : row.cells)
      header.set(cell.first, cell.first);
  std::string text;
  auto append = [&](const Row &row) {
    std::vector<std::string> fields;
    for (const auto &cell : header.cells)
      fields.push_back(quote(row.get(cell.first)));
    text += join(fields, ",") + '\n';
  };
  append(header);
  std::for_each(rows.begin(), rows.end(), append);
  OutputFile file(path);
  file.stage({text});
  file.commit();
}

} // namespace gems::bench
