// Tables of text, by column name.
#ifndef GEMS_TOOLS_GEMS_BENCH_CSV_H
#define GEMS_TOOLS_GEMS_BENCH_CSV_H

#include <cstdint>
#include <string>
#include <vector>

namespace gems::bench {

class Row {
public:
  /// Empty if there is no such column.
  std::string get(const std::string &column) const;
  /// Fails if the cell is missing or empty.
  std::string require(const std::string &column) const;
  /// The cell's place among `choices`; an empty cell is the first.
  int choice(const std::string &column,
             const std::vector<std::string> &choices) const;
  void set(const std::string &column, const std::string &text);
  void set(const std::string &column, double number);

  std::vector<std::pair<std::string, std::string>> cells;
};

/// Fails unless all of `text` is an integer of at least `least`.
int64_t parseInteger(const std::string &column, const std::string &text,
                     int64_t least);

/// From text such as "64x64".
std::vector<int64_t> parseShape(const std::string &column,
                                const std::string &text);

/// Commas, semicolons or tabs may separate the cells. The first line names the
/// columns, whatever its capitals and spaces.
std::vector<Row> readCsv(const std::string &path);
/// Has every column that any row has, in the order they first appear.
void writeCsv(const std::string &path, const std::vector<Row> &rows);

} // namespace gems::bench

#endif // GEMS_TOOLS_GEMS_BENCH_CSV_H
