// Which of the source's rows a run reads, and where the next run will go on.
//
// Without a cursor the window is the whole source, except while a background run loads it in
// chunks by key. With a cursor it has up to four bounds:
//
//   floor      start_value. No run reads the rows on its other side.
//   watermark  The furthest value that a run has read.
//   start      The watermark less the lookback. Reading from here finds rows that committed late.
//   cut        Where max_rows or a chunk ends: the cursor and the key of the last row to read.
//
// Take cursor `updated_at`, key `id`, a lookback of one hour and max_rows of 1,000. The last run
// left the watermark at 12:00. The 1,000th row past it is (12:40, id 77). So this run reads
//
//   updated_at >= '11:00' AND (updated_at, id) <= ('12:40', 77) OR updated_at IS NULL
//
// and stores the watermark 12:40 with the bookmark 77. The next run counts its 1,000 rows from
// there, so it gets on even if a million rows have that same time. Rows of the lookback are not
// counted, and neither are those with a NULL cursor, which no comparison would ever find.
//
// A query with {INCREMENTVALUE} has its own comparison. It is given the start, and no condition.
#pragma once

#include "catalog/checkpoints.h"
#include "read/rejects.h"
#include "read/watermark.h"

namespace tablesync::read {

struct WindowRequest {
  std::optional<int64> limit;  // rows past the watermark or bookmark
  bool resumes = false;        // right after a committed chunk, so nothing is read again
};

class Window : pg::NonCopyable {
 public:
  // May ask the target for its furthest value, and the source for the cut. It also tells the reader
  // what {INCREMENTVALUE} stands for.
  Window(const Context& context, const catalog::Checkpoint& checkpoint,
         const WindowRequest& request);

  // Whether the rows read are all that the source has.
  [[nodiscard]] bool IsComplete() const { return condition_.empty() && !plan_.spec.uses_increment; }
  [[nodiscard]] bool WasCut() const { return cut_.has_value(); }
  [[nodiscard]] bool HasFloor() const { return floor_.has_value(); }

  // The start, if the window has every row with a greater cursor.
  [[nodiscard]] pg::Value ReadsAllAbove() const {
    return forward_ == core::Side::kAbove && !cut_ && !plan_.spec.uses_increment ? start_
                                                                                 : std::nullopt;
  }

  [[nodiscard]] const std::string& condition() const { return condition_; }

  // The rows outside it that the last run set aside.
  [[nodiscard]] const Retry& retry() const { return retry_; }

  // The source's rows that the target should hold after the run.
  [[nodiscard]] std::string Covered() const;

  // At least those rows of the target that may be read again.
  [[nodiscard]] std::string InTarget() const;

  // Lets `read` see every row that the job has ever read, under the condition that it is given.
  void WithAllRows(const std::function<void(const std::string&)>& read) const;

  // For sync_runs.strategy.
  [[nodiscard]] std::string Describe() const;

  // Null for a cursor that only the source can order.
  Watermark* watermark() { return next_watermark_ ? &*next_watermark_ : nullptr; }
  // Call once all of the window's rows have been read.
  void Advance(catalog::Checkpoint& checkpoint) const;

 private:
  [[nodiscard]] pg::Value FurthestInTarget() const;
  [[nodiscard]] std::string Past(const core::Names& values, bool inclusive) const;
  [[nodiscard]] std::string PastFloor() const;
  [[nodiscard]] std::string OrUnordered(const std::string& condition, std::size_t width) const;
  void ChooseRetry(const Context& context);
  void ChooseStart(bool resumes);
  void Cut(const std::string& fresh, int64 limit);

  const Plan& plan_;
  source::Reader& reader_;
  const Target& target_;
  core::Side forward_;
  Positions order_;
  pg::Value floor_, last_watermark_, start_;
  pg::Value furthest_;  // in place of next_watermark_, for a cursor that only the source can order
  core::Names bookmark_;  // as in the checkpoint
  bool start_inclusive_ = false;
  std::optional<core::Names> cut_;
  std::optional<Watermark> next_watermark_;
  std::string condition_;
  Retry retry_;
  core::Names retried_cursors_;
};

}  // namespace tablesync::read
