// Tells what has happened to a source's columns between two looks at it.
//
// In PostgreSQL a column keeps its number for life, so that a rename is certain. Elsewhere, and
// once another table has the name, there are only names and places:
//
//   Before   id int   name text    price int
//   Now      id int   title text   cost real   note text
//
// `title` has the place and the type of `name`, and is presumed to be that column. `price` is
// dropped, and `cost` and `note` are added.
#pragma once

#include "core/text.h"

namespace tablesync::core {

struct SeenColumn {
  std::string name;
  int number = 0;  // its identity, or else its place; zero if it has neither
  std::string type;
  std::string revision;  // changes whenever the column is altered

  bool operator==(const SeenColumn&) const = default;
};

struct SeenTable {
  std::string identity;  // empty if its columns have none
  std::string storage;   // changes whenever its rows are rewritten
  std::vector<SeenColumn> columns;

  [[nodiscard]] Names ColumnNames() const;
  bool operator==(const SeenTable&) const = default;
};

enum class ColumnEvent {
  kAdded,
  kDropped,
  kRenamed,
  kReplaced,  // another column has the name
  kRetyped,
  kRewritten,  // it looks the same, but DDL may have changed its values
};

enum class Certainty {
  kCertain,
  kPresumed,  // by place and type
  kDoubtful,  // another column could be meant as well
};

struct ColumnChange {
  ColumnEvent event;
  std::string name;
  std::string before;  // the old name or type
  Certainty certainty = Certainty::kCertain;

  bool operator==(const ColumnChange&) const = default;
};

std::vector<ColumnChange> CompareColumns(const SeenTable& before, const SeenTable& now);

}  // namespace tablesync::core
