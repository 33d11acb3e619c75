// Which rows a run reads, and where the next one will go on.
#pragma once

#include "catalog/positions.h"
#include "sync/cursor.h"
#include "sync/target.h"

namespace tablesync::sync {

struct WindowRequest {
  std::optional<int64> limit;  // rows past the position
  bool resumes = false;        // right after a committed chunk, so nothing is read again
};

class Window : pg::NonCopyable {
 public:
  // `position` is empty if everything is to be read.
  Window(const Plan& plan, const Target& target, const catalog::Position& position,
         const WindowRequest& request);

  // Whether the rows read are all that the source has.
  [[nodiscard]] bool IsComplete() const { return condition_.empty() && !plan_.spec.uses_increment; }
  [[nodiscard]] bool WasCut() const { return cut_.has_value(); }
  [[nodiscard]] bool HasFloor() const { return floor_.has_value(); }

  [[nodiscard]] const std::string& condition() const { return condition_; }

  // The source's rows that the target should hold after the run.
  [[nodiscard]] std::string Covered() const;

  // At least those rows of the target that may be read again.
  [[nodiscard]] std::string InTarget() const;

  // Lets `read` see every row that the job has ever read, under the condition that it is given.
  void WithAllRows(const std::function<void(const std::string&)>& read) const;

  [[nodiscard]] std::string Describe() const;

  // Null for a cursor that only the source can order.
  Watermark* watermark() { return watermark_ ? &*watermark_ : nullptr; }
  void Advance(catalog::Position& position) const;

 private:
  [[nodiscard]] pg::Value FurthestInTarget() const;
  [[nodiscard]] std::string Past(const core::Names& values, bool inclusive) const;
  [[nodiscard]] std::string OrUnordered(const std::string& condition, std::size_t width) const;
  void ChooseStart(bool resumes);
  void Cut(const std::string& fresh, int64 limit);

  const Plan& plan_;
  const Target& target_;
  core::Side forward_;
  Positions order_;
  pg::Value floor_, mark_, start_, furthest_;
  core::Names bookmark_;
  bool start_inclusive_ = false;
  std::optional<core::Names> cut_;
  std::optional<Watermark> watermark_;
  std::string condition_;
};

// The columns of a keyset: the cursor, then the key unless the cursor is unique.
Positions KeysetOrder(const Plan& plan);

// The values of `order` in the count-th row that meets `condition`, if there is such a row.
std::optional<core::Names> FindBoundary(const Plan& plan, const Positions& order, core::Side side,
                                        const std::string& condition, int64 count);

// Rows with a NULL in one of the columns, which no comparison finds. Empty if there can be none.
std::string Unordered(const Plan& plan, const Positions& columns);

}  // namespace tablesync::sync
