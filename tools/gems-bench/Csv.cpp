#include "Csv.h"

#include "support/OutputFile.h"
#include "support/Text.h"

#include <algorithm>
#include <charconv>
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
  if (text.empty())
    fail("the column '", column, "' is missing or empty");
  return text;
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

/// Empty at the end of the file. Quotes are as in RFC 4180.
static std::vector<std::string> readRecord(std::istream &file) {
  std::vector<std::string> fields;
  bool quoted = false;
  for (char c; file.get(c);) {
    bool endsLine = !quoted && (c == '\n' || c == '\r');
    if (endsLine && !fields.empty())
      break;
    if (endsLine)
      continue;
    if (fields.empty())
      fields.emplace_back();
    if (c == '"' && quoted && file.peek() == '"')
      fields.back() += char(file.get());
    else if (c == '"')
      quoted = !quoted;
    else if (c == ',' && !quoted)
      fields.emplace_back();
    else
      fields.back() += c;
  }
  return fields;
}

std::vector<int64_t> parseShape(const std::string &column,
                                const std::string &text) {
  std::vector<int64_t> sizes;
  std::istringstream shape(text + "x");
  for (std::string size; std::getline(shape, size, 'x');)
    sizes.push_back(parseInteger(column, size, 1));
  return sizes;
}

std::vector<Row> readCsv(const std::string &path) {
  std::ifstream file(path);
  std::vector<std::string> columns = readRecord(file), fields;
  if (columns.empty())
    fail(path, ": cannot read a line of column names");
  constexpr std::string_view byteOrderMark = "\xef\xbb\xbf";
  if (columns[0].find(byteOrderMark) == 0)
    columns[0].erase(0, byteOrderMark.size());
  std::vector<Row> rows;
  while (!(fields = readRecord(file)).empty()) {
    Row &row = rows.emplace_back();
    for (size_t i = 0; i < std::min(columns.size(), fields.size()); ++i)
      row.set(columns[i], fields[i]);
  }
  return rows;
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
