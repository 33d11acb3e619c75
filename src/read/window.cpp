#include "read/window.h"

#include "read/keyset.h"

namespace tablesync::read {

using core::AllOf;
using core::Side;

Window::Window(const Context& context, const catalog::Checkpoint& checkpoint,
               const WindowRequest& request)
    : plan_(context.plan),
      reader_(context.reader),
      target_(context.target),
      forward_(plan_.spec.Descending() ? Side::kBelow : Side::kAbove),
      order_(KeysetOrder(plan_)),
      last_watermark_(checkpoint.watermark),
      bookmark_(checkpoint.bookmark) {
  std::string fresh;  // the rows that no run has read
  if (plan_.cursor) {
    const core::JobSpec& spec = plan_.spec;
    if (spec.start_value && !spec.StartsAtTarget()) floor_ = spec.start_value;
    // The target may have rows that were not settled when they were read.
    const std::string settled = reader_.IsSettled(*plan_.cursor);
    if (!last_watermark_ && spec.StartsAtTarget() && !checkpoint.starts_over && settled.empty())
      last_watermark_ = FurthestInTarget();
    if (plan_.CursorIsArithmetic()) next_watermark_.emplace(plan_, reader_.Now(), last_watermark_);
    ChooseStart(request.resumes);
    if (last_watermark_) {
      core::Names resume_at = bookmark_;
      resume_at.insert(resume_at.begin(), *last_watermark_);
      fresh = Past(resume_at, false);
    }
    if (floor_) fresh = AllOf({fresh, PastFloor()});
    fresh = AllOf({fresh, settled});
    if (request.resumes) {
      condition_ = fresh;
    } else if (start_ && !plan_.spec.uses_increment) {
      condition_ =
          AllOf({Past({*start_}, start_inclusive_), floor_ && floor_ != start_ ? PastFloor() : ""});
    }
    // Only a key tells that a row is read a second time.
    if (plan_.key.empty() || plan_.policy().reloads) condition_ = AllOf({condition_, settled});
  } else if (request.limit && !bookmark_.empty()) {
    condition_ = fresh = Past(bookmark_, false);
  }

  if (request.limit) Cut(fresh, *request.limit);
  if (cut_) {
    condition_ = AllOf({condition_, reader_.Beyond(order_, *cut_, Opposite(forward_), true)});
  } else if (plan_.cursor && !next_watermark_) {
    // Only the source can tell which text is furthest. We ask before we read, so that a source
    // without snapshots cannot name a row that the read has missed.
    const auto last = FindBoundary(reader_, {*plan_.cursor}, Opposite(forward_), fresh, 1);
    if (last) furthest_ = last->front();
  }
  if (!request.resumes) condition_ = OrUnordered(condition_, cut_ ? cut_->size() : 1);
  // A job that starts over meets its bad rows by itself, and may have another key by now.
  if (!IsComplete() && !checkpoint.starts_over && context.earlier_rejects != nullptr)
    ChooseRetry(context);
}

void Window::ChooseRetry(const Context& context) {
  for (const core::Reject& reject : *context.earlier_rejects) {
    if (reject.found_by == core::FoundBy::kCursor && !reject.source_values.empty())
      retried_cursors_.push_back(reject.source_values.front());
  }
  if (!plan_.spec.uses_increment) {
    retry_ = RetryBeside(context, condition_);
    return;
  }
  // The query hides its rows before the start, so it must be given the floor. A row that then comes
  // twice is merged by its key.
  retry_ = RetryBeside(context,
                       plan_.key.empty()
                           ? AllOf({Past({*start_}, plan_.spec.IncludesWatermark()), condition_})
                           : "");
  retry_.increment = reader_.IncrementLiteral(*plan_.cursor, *floor_);
}

std::string Window::Past(const core::Names& values, bool inclusive) const {
  const auto width = static_cast<std::ptrdiff_t>(std::min(values.size(), order_.size()));
  return reader_.Beyond(order_, {values.begin(), values.begin() + width}, forward_, inclusive);
}

std::string Window::PastFloor() const { return Past({*floor_}, plan_.spec.IncludesWatermark()); }

std::string Window::OrUnordered(const std::string& condition, std::size_t width) const {
  if (condition.empty()) return condition;
  const std::string unordered =
      Unordered(reader_, {order_.begin(), order_.begin() + static_cast<std::ptrdiff_t>(width)});
  return unordered.empty() ? condition : core::AnyOf({condition, unordered});
}

pg::Value Window::FurthestInTarget() const {
  const auto position = target_.PositionOf(*plan_.cursor);
  if (!position) return std::nullopt;
  const pg::Type type = plan_.CursorType();
  const std::string column = target_.Column(*position);
  const std::string value = column + "::" + type.Sql();
  std::string usable = column + " IS NOT NULL";
  if (type.IsDateOrTimestamp()) {
    usable = value + " > '-infinity' AND " + value +
             " <= " + core::Literal(Watermark(plan_, reader_.Now(), {}).LatestUsable());
  } else if (type.IsNumber() && !SmallestStep(type)) {
    usable = value + " > '-infinity' AND " + value + " < 'infinity'";
  }
  return pg::Execute("SELECT " + value + " FROM " + target_.Sql() +
                     core::Where(AllOf({target_.InScope(), usable})) + " ORDER BY " + column +
                     (forward_ == Side::kAbove ? " DESC" : "") + " LIMIT 1")
      .Single();
}

void Window::ChooseStart(bool resumes) {
  const core::JobSpec& spec = plan_.spec;
  const std::string lookback = resumes ? "0" : spec.lookback.value_or("0");
  const bool rereads_ties =
      !bookmark_.empty() || (!plan_.key.empty() && !spec.policy.reloads && !plan_.CursorIsUnique());
  start_ = last_watermark_;
  start_inclusive_ = spec.IncludesWatermark() || rereads_ties || lookback != "0";
  if (last_watermark_ && lookback != "0") {
    start_ = StepBack(plan_, *last_watermark_, lookback);
  } else if (last_watermark_ && rereads_ties && plan_.spec.uses_increment) {
    // The query has its own comparison, so ties are only reached from one step back.
    const pg::Value step = SmallestStep(plan_.CursorType());
    if (step) start_ = StepBack(plan_, *last_watermark_, *step);
  }
  if (floor_ && (!start_ || (next_watermark_ && !next_watermark_->IsFurther(*start_, *floor_)))) {
    start_ = floor_;
    start_inclusive_ = spec.IncludesWatermark();
  }
  if (plan_.spec.uses_increment) reader_.SetIncrement(*plan_.cursor, *start_);
}

void Window::Cut(const std::string& fresh, int64 limit) {
  if (order_.empty()) return;
  // The query's own comparison cannot return to rows that tie with the watermark, unless we can
  // step back by one. So the cut is made after all of those rows, and not among them.
  if (plan_.spec.uses_increment && !SmallestStep(plan_.CursorType())) order_.resize(1);
  const std::string not_future =
      next_watermark_ && plan_.CursorType().IsDateOrTimestamp()
          ? reader_.Beyond(order_, {next_watermark_->LatestUsable()}, Side::kBelow, true)
          : "";
  cut_ = FindBoundary(reader_, order_, forward_, AllOf({fresh, not_future}), limit);
  // The watermark cannot move to an infinite value. After a cut there, every run would read the
  // same rows, and none the rest.
  if (cut_ && next_watermark_ &&
      !next_watermark_->IsUsable(plan_.CursorType().FromText(cut_->front()))) {
    cut_.reset();
  }
}

std::string Window::Covered() const {
  if (plan_.policy().reloads) return condition_;
  return OrUnordered(AllOf({floor_ && !plan_.spec.uses_increment ? PastFloor() : "",
                            cut_ ? reader_.Beyond(order_, *cut_, Opposite(forward_), true) : ""}),
                     1);
}

std::string Window::InTarget() const {
  if (!plan_.cursor) return "";
  const auto position = target_.PositionOf(*plan_.cursor);
  if (!start_ || !next_watermark_ || plan_.spec.uses_increment || !position) return "";
  const pg::Type type = plan_.CursorType();
  if (target_.columns[*position].type.Category() != type.Category()) return "";
  const std::string column = target_.Column(*position);
  const auto literal = [&](const std::string& value) {
    return core::Span::Of(core::Literal(value) + "::" + type.Sql());
  };
  core::Names parts{core::Beyond({column}, {literal(*start_)}, forward_, true),
                    column + " IS NULL"};
  std::vector<core::Spans> retried;
  for (const std::string& value : retry_.condition.empty() ? core::Names() : retried_cursors_)
    retried.push_back({literal(value)});
  if (!retried.empty()) parts.push_back(core::Among({column}, retried));
  return core::AnyOf(parts);
}

void Window::WithAllRows(const std::function<void(const std::string&)>& read) const {
  if (!plan_.spec.uses_increment) {
    read(floor_ ? OrUnordered(PastFloor(), 1) : "");
    return;
  }
  reader_.SetIncrement(*plan_.cursor, *floor_);
  read("");
  reader_.SetIncrement(*plan_.cursor, *start_);
}

std::string Window::Describe() const {
  std::string words = "read all rows";
  if (plan_.cursor && start_) {
    const std::string sign = forward_ == Side::kAbove ? " >" : " <";
    words = plan_.spec.uses_increment ? "read the query from " + *start_
                                      : "read rows with " + plan_.column(*plan_.cursor).name +
                                            sign + (start_inclusive_ ? "= " : " ") + *start_;
  }
  return words + (cut_ ? " up to (" + core::Join(*cut_) + ")" : "");
}

void Window::Advance(catalog::Checkpoint& checkpoint) const {
  checkpoint.bookmark = cut_.value_or(core::Names());
  if (!plan_.cursor) return;
  if (cut_) {
    checkpoint.watermark = cut_->front();
    checkpoint.bookmark.erase(checkpoint.bookmark.begin());
    return;
  }
  checkpoint.watermark =
      next_watermark_ ? next_watermark_->Text() : (furthest_ ? furthest_ : last_watermark_);
  if (!checkpoint.watermark) checkpoint.watermark = floor_;
}

}  // namespace tablesync::read
