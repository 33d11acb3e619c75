#include "core/keyset.h"

#include "core/dialect.h"

namespace tablesync::core {
namespace {

std::string IsWithin(const std::string& column, const Span& value) {
  return value.least == value.greatest
             ? column + " = " + value.least
             : column + " BETWEEN " + value.least + " AND " + value.greatest;
}

// Empty if one of the values is a range.
std::string IsInList(const std::string& column, const std::vector<Spans>& rows, std::size_t place) {
  std::string list;
  for (const Spans& row : rows) {
    if (row[place].least != row[place].greatest) return "";
    list.append(list.empty() ? "" : ", ").append(row[place].least);
  }
  return column + " IN (" + list + ")";
}

}  // namespace

std::string Beyond(const Names& columns, const Spans& values, Side side, bool inclusive) {
  const auto compare = [&](std::size_t i, bool or_equal) {
    return columns[i] + (side == Side::kAbove ? " >" : " <") + (or_equal ? "= " : " ") +
           values[i].Bound(side, or_equal);
  };
  std::size_t i = values.size() - 1;
  std::string condition = compare(i, inclusive);
  while (i-- > 0) condition = AllOf({compare(i, true), AnyOf({compare(i, false), condition})});
  return condition;
}

// A list of row values would nest too deeply for PostgreSQL. With several columns, their own lists
// spare most rows the long test.
std::string Among(const Names& columns, const std::vector<Spans>& rows) {
  Names terms;
  for (std::size_t i = 0; i < columns.size(); ++i) terms.push_back(IsInList(columns[i], rows, i));
  if (columns.size() == 1 && !terms[0].empty()) return terms[0];
  Names matches;
  for (const Spans& row : rows) {
    Names equals;
    for (std::size_t i = 0; i < columns.size(); ++i) equals.push_back(IsWithin(columns[i], row[i]));
    matches.push_back(AllOf(equals));
  }
  terms.push_back(AnyOf(matches));
  return AllOf(terms);
}

std::string AmongValues(const Names& columns, const Names& first_row,
                        const std::vector<Spans>& rows) {
  std::string values = "(" + Join(first_row) + ")";
  for (const Spans& row : rows) {
    Names literals;
    for (const Span& value : row) literals.push_back(value.least);
    values.append(", (").append(Join(literals)).append(")");
  }
  // PostgreSQL 18 would turn a bare VALUES into an array, and copy that for each partition.
  return "(" + Join(columns) + ") IN (SELECT * FROM (VALUES " + values + ") listed)";
}

}  // namespace tablesync::core
