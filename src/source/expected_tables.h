// A run asks the same questions about each of its tables, and a distant source takes a round trip
// for each. So a connection is told of the tables first, and asks each question for all of them.
#pragma once

#include "core/dialect.h"
#include "pg/spi.h"

namespace tablesync::source {

using TableNames = std::vector<core::QualifiedName>;

// The answers to one such question. They last as long as the snapshot.
template <typename Answer>
class Answers {
 public:
  // Returns an answer for each of the tables, in their order.
  using Ask = std::function<std::vector<Answer>(const TableNames&)>;

  void Expect(const core::QualifiedName& table) {
    if (answers_.emplace(table.Sql(), std::nullopt).second) unasked_.push_back(table);
  }

  // A table that was not expected is asked about alone, and each time.
  Answer For(const core::QualifiedName& table, const Ask& ask) {
    const auto found = answers_.find(table.Sql());
    if (found == answers_.end()) return ask({table}).at(0);
    if (!found->second) {
      std::vector<Answer> all = ask(unasked_);
      for (std::size_t i = 0; i < unasked_.size(); ++i)
        answers_[unasked_[i].Sql()] = std::move(all.at(i));
      unasked_.clear();
    }
    return *found->second;
  }

 private:
  std::map<std::string, std::optional<Answer>> answers_;
  TableNames unasked_;
};

// Splits rows by their last column, which is a table's place in a list of `count`.
inline std::vector<std::vector<pg::Values>> RowsByTable(std::vector<pg::Values> rows,
                                                        std::size_t count) {
  std::vector<std::vector<pg::Values>> split(count);
  for (pg::Values& row : rows) split.at(std::stoul(*row.back())).push_back(std::move(row));
  return split;
}

}  // namespace tablesync::source
