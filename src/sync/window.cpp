#include "sync/window.h"

namespace tablesync::sync {

using core::AllOf;
using core::Mode;
using core::Side;

Positions KeysetOrder(const Plan& plan) {
  if (!plan.cursor) return plan.key;
  Positions order{*plan.cursor};
  if (plan.CursorIsUnique()) return order;
  std::copy_if(plan.key.begin(), plan.key.end(), std::back_inserter(order),
               [&](std::size_t position) { return position != *plan.cursor; });
  return order;
}

std::string Unordered(const Plan& plan, const Positions& columns) {
  core::Names tests;
  for (const std::size_t column : columns) tests.push_back(plan.reader.IsNull(column));
  std::erase(tests, "");
  return core::AnyOf(tests);
}

std::optional<core::Names> FindBoundary(const Plan& plan, const Positions& order, Side side,
                                        const std::string& condition, int64 count) {
  const std::string unordered = Unordered(plan, order);
  const auto row = plan.reader.ReadOne(
      {order, 0, AllOf({condition, unordered.empty() ? "" : "NOT (" + unordered + ")"}), order,
       side, 1, count - 1});
  if (!row) return std::nullopt;
  core::Names values;
  for (const pg::Value& value : *row) {
    if (!value) return std::nullopt;  // a value that did not arrive as it is cannot be a boundary
    values.push_back(*value);
  }
  return values;
}

Window::Window(const Plan& plan, const Target& target, const catalog::Position& position,
               const WindowRequest& request)
    : plan_(plan),
      target_(target),
      forward_(plan.spec.Descending() ? Side::kBelow : Side::kAbove),
      order_(KeysetOrder(plan)),
      mark_(position.watermark),
      bookmark_(position.bookmark) {
  std::string fresh;  // the rows that no run has read
  if (plan.cursor) {
    const core::JobSpec& spec = plan.spec;
    if (spec.start_value && !spec.StartsAtTarget()) floor_ = spec.start_value;
    if (!mark_ && spec.StartsAtTarget() && !position.starts_over) mark_ = FurthestInTarget();
    if (plan.CursorIsArithmetic()) watermark_.emplace(plan, mark_);
    ChooseStart(request.resumes);
    if (mark_) {
      core::Names resume_at = bookmark_;
      resume_at.insert(resume_at.begin(), *mark_);
      fresh = Past(resume_at, false);
    }
    if (floor_) fresh = AllOf({fresh, Past({*floor_}, spec.IncludesWatermark())});
    if (request.resumes) {
      condition_ = fresh;
    } else if (start_ && !plan.spec.uses_increment) {
      condition_ =
          AllOf({Past({*start_}, start_inclusive_),
                 floor_ && floor_ != start_ ? Past({*floor_}, spec.IncludesWatermark()) : ""});
    }
  } else if (request.limit && !bookmark_.empty()) {
    condition_ = fresh = Past(bookmark_, false);
  }

  if (request.limit) Cut(fresh, *request.limit);
  if (cut_) {
    condition_ = AllOf({condition_, plan.reader.Beyond(order_, *cut_, Opposite(forward_), true)});
  } else if (plan.cursor && !watermark_) {
    // Only the source knows its collation. Asked first, the answer is among the rows then read.
    const auto last = FindBoundary(plan, {*plan.cursor}, Opposite(forward_), fresh, 1);
    if (last) furthest_ = last->front();
  }
  if (!request.resumes) condition_ = OrUnordered(condition_, cut_ ? cut_->size() : 1);
}

std::string Window::Past(const core::Names& values, bool inclusive) const {
  const auto width = static_cast<std::ptrdiff_t>(std::min(values.size(), order_.size()));
  return plan_.reader.Beyond(order_, {values.begin(), values.begin() + width}, forward_, inclusive);
}

std::string Window::OrUnordered(const std::string& condition, std::size_t width) const {
  if (condition.empty()) return condition;
  const std::string unordered =
      Unordered(plan_, {order_.begin(), order_.begin() + static_cast<std::ptrdiff_t>(width)});
  return unordered.empty() ? condition : core::AnyOf({condition, unordered});
}

pg::Value Window::FurthestInTarget() const {
  const auto position = target_.PositionOf(*plan_.cursor);
  if (!position) return std::nullopt;
  const pg::Type type{plan_.column(*plan_.cursor).type.Base().oid};
  const std::string column = target_.Column(*position);
  const std::string value = column + "::" + type.Sql();
  std::string usable = column + " IS NOT NULL";
  if (type.IsDateOrTimestamp()) {
    usable = value + " > '-infinity' AND " + value +
             " <= " + core::Literal(Watermark(plan_, {}).LatestUsable());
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
  const bool rereads_ties = !bookmark_.empty() || (!plan_.key.empty() && spec.mode != Mode::kFull &&
                                                   !plan_.CursorIsUnique());
  start_ = mark_;
  start_inclusive_ = spec.IncludesWatermark() || rereads_ties || lookback != "0";
  if (mark_ && lookback != "0") {
    start_ = StepBack(plan_, *mark_, lookback);
  } else if (mark_ && rereads_ties && plan_.spec.uses_increment) {
    // The query has its own comparison, so ties are only reached from one step back.
    const pg::Value step = SmallestStep(plan_.column(*plan_.cursor).type);
    if (step) start_ = StepBack(plan_, *mark_, *step);
  }
  if (floor_ && (!start_ || (watermark_ && !watermark_->IsFurther(*start_, *floor_)))) {
    start_ = floor_;
    start_inclusive_ = spec.IncludesWatermark();
  }
  if (plan_.spec.uses_increment) plan_.reader.SetIncrement(*plan_.cursor, *start_);
}

void Window::Cut(const std::string& fresh, int64 limit) {
  if (order_.empty()) return;
  // Such a query cannot get back into a tie, so the run finishes it.
  if (plan_.spec.uses_increment && !SmallestStep(plan_.column(*plan_.cursor).type))
    order_.resize(1);
  const std::string not_future =
      watermark_ && plan_.column(*plan_.cursor).type.IsDateOrTimestamp()
          ? plan_.reader.Beyond(order_, {watermark_->LatestUsable()}, Side::kBelow, true)
          : "";
  cut_ = FindBoundary(plan_, order_, forward_, AllOf({fresh, not_future}), limit);
  // The watermark cannot go there, so a cut would leave the rows beyond it unread for ever.
  if (cut_ && watermark_ &&
      !watermark_->IsUsable(
          pg::Type{plan_.column(*plan_.cursor).type.Base().oid}.FromText(cut_->front()))) {
    cut_.reset();
  }
}

std::string Window::Covered() const {
  if (plan_.spec.mode == Mode::kFull) return condition_;
  return OrUnordered(
      AllOf({floor_ && !plan_.spec.uses_increment ? Past({*floor_}, plan_.spec.IncludesWatermark())
                                                  : "",
             cut_ ? plan_.reader.Beyond(order_, *cut_, Opposite(forward_), true) : ""}),
      1);
}

std::string Window::InTarget() const {
  const auto position = target_.PositionOf(*plan_.cursor);
  if (!start_ || !watermark_ || plan_.spec.uses_increment || !position) return "";
  const pg::Type type{plan_.column(*plan_.cursor).type.Base().oid};
  if (target_.columns[*position].type.Category() != type.Category()) return "";
  const std::string column = target_.Column(*position);
  return core::AnyOf(
      {core::Beyond({column}, {core::Literal(*start_) + "::" + type.Sql()}, forward_, true),
       column + " IS NULL"});
}

void Window::WithAllRows(const std::function<void(const std::string&)>& read) const {
  if (!plan_.spec.uses_increment) {
    read(floor_ ? OrUnordered(Past({*floor_}, plan_.spec.IncludesWatermark()), 1) : "");
    return;
  }
  plan_.reader.SetIncrement(*plan_.cursor, *floor_);
  read("");
  plan_.reader.SetIncrement(*plan_.cursor, *start_);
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

void Window::Advance(catalog::Position& position) const {
  position.bookmark = cut_.value_or(core::Names());
  if (!plan_.cursor) return;
  if (cut_) {
    position.watermark = cut_->front();
    position.bookmark.erase(position.bookmark.begin());
    return;
  }
  position.watermark = watermark_ ? watermark_->Text() : (furthest_ ? furthest_ : mark_);
  if (!position.watermark) position.watermark = floor_;
}

}  // namespace tablesync::sync
