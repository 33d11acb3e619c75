#include "read/source_rows.h"

#include "read/duplicates.h"
#include "read/pages.h"
#include "read/rejects.h"

namespace tablesync::read {

using core::Error;
using target::Conversion;
namespace sqlstate = core::sqlstate;

namespace {

// Adds the column if it is not there yet.
std::size_t PlaceIn(Positions& fetched, std::size_t column) {
  const std::size_t place = std::find(fetched.begin(), fetched.end(), column) - fetched.begin();
  if (place == fetched.size()) fetched.push_back(column);
  return place;
}

}  // namespace

class SourceRows::Checked : public pg::RowStream {
 public:
  Checked(const SourceRows& owner, pg::Stream rows, Watermark* watermark,
          std::optional<std::size_t> cursor)
      : owner_(owner), rows_(std::move(rows)), watermark_(watermark), cursor_(cursor) {}

  const pg::Row* Next() override {
    const pg::Row* row = rows_->Next();
    while (row != nullptr && !HasKey(*row)) {
      ++owner_.context_.stats.rows_read;
      row = rows_->Next();
    }
    if (row == nullptr) return nullptr;
    if (watermark_ != nullptr && !row->nulls[*cursor_]) {
      watermark_->Observe(row->values[*cursor_]);
    }
    ++owner_.context_.stats.rows_read;
    if (owner_.context_.progress != nullptr) owner_.context_.progress->CountRow();
    return row;
  }

 private:
  [[nodiscard]] bool HasKey(const pg::Row& row) const {
    const std::size_t column =
        std::find(row.nulls, row.nulls + owner_.key_width_, true) - row.nulls;
    if (column == owner_.key_width_) return true;
    Error error(
        sqlstate::kNotNullViolation, "a key cannot be NULL",
        "Correct the row, leave it out with filter, or give the job another key. A mirror also "
        "works with key => 'none'.",
        owner_.context_.stats.zero_dates > 0 ? "A zero or partial date is read as NULL." : "");
    source::NameValue(error, owner_.columns_, column, owner_.key_width_, row);
    if (!owner_.context_.plan.spec.sets_aside) throw Error(error);
    owner_.SetAside({.row = row, .error = error});
    return false;
  }

  const SourceRows& owner_;
  pg::Stream rows_;
  Watermark* watermark_;
  std::optional<std::size_t> cursor_;
};

SourceRows::SourceRows(const Context& context, const RowRequest& request)
    : context_(context),
      key_width_(context.target.key_width),
      row_(context.target.columns.size()),
      sizes_(context) {
  const Plan& plan = context.plan;
  const Target& target = context.target;
  const pg::UseMemory use(memory_.get());
  std::fill_n(row_->nulls, target.columns.size(), true);
  FillConstants();

  fetched_ = MapColumns(request);
  const bool may_repeat = !plan.key.empty() && (!target.keys_are_unique || request.may_repeat ||
                                                plan.source.rows_may_move);
  const bool lists_rejects = plan.spec.sets_aside && (!request.only || !request.only->empty());
  std::optional<std::size_t> cursor;
  if (plan.cursor && (may_repeat || request.watermark != nullptr || lists_rejects))
    cursor = PlaceIn(fetched_, *plan.cursor);
  for (const std::size_t source : fetched_) columns_.push_back(plan.column(source));
  if (plan.spec.sets_aside && converts_) {
    unconverted_.emplace(source::TypesOf(columns_));
    converted_.emplace(target.Types());
  }
  rows_ = std::make_unique<Checked>(*this, Open(request), request.watermark, cursor);
  if (!may_repeat) return;
  std::vector<SortKey> key;
  for (std::size_t i = 0; i < key_width_; ++i) {
    // Keys need only be brought together, which the C collation does fastest.
    const pg::Type type = columns_[i].type;
    const bool by_target =
        type.IsString() && type.Base().oid != NAMEOID && target::IgnoresSpelling(target.columns[i]);
    key.push_back(by_target
                      ? SortKey{target.columns[i].type, target.columns[i].collation}
                      : SortKey{type, OidIsValid(type.Collation()) ? C_COLLATION_OID : InvalidOid});
  }
  rows_ = plan.key_may_repeat      ? RefusingRepeats(*rows_, columns_, key)
          : target.keys_are_unique ? AnyRowPerKey(*rows_, columns_, key, cursor)
                                   : OneRowPerKey(*rows_, columns_, key, cursor);
}

pg::Stream SourceRows::Open(const RowRequest& request) {
  source::Request asked{.columns = fetched_,
                        .key_width = key_width_,
                        .condition = request.condition,
                        .table_rows = request.table_rows};
  if (context_.plan.spec.sets_aside) {
    asked.set_aside = [this](const source::BadRow& bad) {
      ++context_.stats.rows_read;
      SetAside(bad);
    };
  }
  if (request.next_list) {
    asked.by_index = true;
    return FollowedBy(nullptr, context_, asked, request.next_list, request.meanwhile);
  }
  pg::Stream rows = ReadInPages(context_, asked);
  if (request.retry.condition.empty()) return rows;
  // A request of its own, since the source might use no index for the two conditions together.
  asked.increment = request.retry.increment;
  asked.table_rows = nullptr;
  return FollowedBy(std::move(rows), context_, asked,
                    [left = pg::Value(request.retry.condition)]() mutable {
                      return std::exchange(left, std::nullopt);
                    });
}

void SourceRows::SetAside(const source::BadRow& bad) const {
  AddReject(context_.stats, RejectOf(context_, fetched_, bad));
}

Positions SourceRows::MapColumns(const RowRequest& request) {
  const Plan& plan = context_.plan;
  Positions fetched;
  for (std::size_t position = 0; position < context_.target.columns.size(); ++position) {
    const target::LayoutColumn& column = context_.target.columns[position];
    const bool in_key = position < key_width_;
    const bool is_wanted =
        in_key || !request.only ||
        std::find(request.only->begin(), request.only->end(), position) != request.only->end();
    if (!column.mapped->source || !is_wanted) continue;
    fetched.push_back(*column.mapped->source);
    Mapping& mapping = mappings_.emplace_back(
        Mapping{.position = position,
                .conversion = Conversion(column.name, column.mapped->incoming_type, column.type,
                                         plan.spec.truncate_text && !in_key)});
    if (column.mapped->transform) {
      mapping.transform = std::make_unique<pg::Expression>(column.mapped->transform->sql,
                                                           source::NamesOf(plan.source.columns),
                                                           source::TypesOf(plan.source.columns));
    }
    converts_ |= mapping.transform || !mapping.conversion.IsIdentity();
  }
  for (Mapping& mapping : mappings_) {
    if (!mapping.transform) continue;
    for (const std::size_t input : mapping.transform->inputs())
      mapping.inputs.push_back(PlaceIn(fetched, input));
  }
  return fetched;
}

void SourceRows::FillConstants() {
  for (std::size_t position = key_width_; position < context_.target.first_value; ++position) {
    const target::LayoutColumn& column = context_.target.columns[position];
    const pg::Type unlimited{column.type.Base().oid};
    const Conversion conversion(column.name, unlimited, column.type, false);
    row_->nulls[position] = false;
    try {
      row_->values[position] = unlimited.FromText(column.mapped->constant);
      if (!conversion.IsIdentity()) {
        pg::Guard([&] { conversion.Apply(row_->values[position], row_->nulls[position]); });
      }
    } catch (Error& error) {
      error.message = "constant " + core::Quoted(column.name) + ": " + error.message;
      throw;
    }
  }
}

const pg::Row* SourceRows::Next() {
  if (!converted_) {
    const pg::Row* read = rows_->Next();
    return read == nullptr ? nullptr : Map(*read);
  }
  const pg::Row* row = converted_->Next();
  for (; row == nullptr && (has_more_ || is_amid_batch_); row = converted_->Next()) ConvertBatch();
  return row;
}

void SourceRows::ConvertBatch() {
  if (!is_amid_batch_) has_more_ = unconverted_->Refill(*rows_);
  converted_->Clear();
  const pg::Row* read = nullptr;
  pg::RepeatPastBadRows(
      [&] {
        read = unconverted_->Next();
        if (read != nullptr) converted_->Add(*Map(*read));
        return read != nullptr && !converted_->IsFull();
      },
      [&](const Error& error) { SetAside({.row = *read, .error = error}); });
  is_amid_batch_ = read != nullptr;
}

const pg::Row* SourceRows::Map(const pg::Row& read) {
  // Mappings are in the layout's order, so with one for each column the row is in the layout.
  if (!converts_ && mappings_.size() == context_.target.columns.size()) {
    sizes_.Observe(read);
    return &read;
  }
  for (std::size_t i = 0; i < mappings_.size(); ++i) {
    row_->values[mappings_[i].position] = read.values[i];
    row_->nulls[mappings_[i].position] = read.nulls[i];
  }
  if (converts_) Convert(read);
  sizes_.Observe(*row_.get());
  return row_.get();
}

void SourceRows::Convert(const pg::Row& read) {
  row_memory_.Reset();
  const pg::UseMemory use(row_memory_.get());
  std::size_t column = 0;
  try {
    pg::Guard([&] {
      for (; column < mappings_.size(); ++column) {
        const auto& [position, conversion, transform, inputs] = mappings_[column];
        if (transform)
          row_->values[position] = transform->Evaluate(read, inputs, row_->nulls[position]);
        if (conversion.IsIdentity()) continue;
        if (conversion.Apply(row_->values[position], row_->nulls[position]))
          ++context_.stats.values_changed;
      }
    });
  } catch (Error& error) {
    const bool is_transformed = mappings_[column].transform != nullptr;
    // A function can raise any error, and put the value into it.
    if (is_transformed && !error.sqlstate.starts_with("5") && !error.sqlstate.starts_with("40")) {
      if (!error.sqlstate.starts_with("22")) error.sqlstate = sqlstate::kDataException;
      error.hint =
          "Give a transform that takes every value, and a column that can hold its result.";
    }
    source::NameValue(error, columns_, column, key_width_, read);
    if (error.hint.empty() && error.sqlstate.starts_with("22")) {
      error.hint = error.sqlstate == "22001"
                       ? "Widen the target column, or set truncate_text => true."
                       : "Change the target column's type, or convert the value in a query.";
    }
    throw;
  }
}

bool OfferEarly(const Context& context, Rows& staged) {
  constexpr int64 kSmallestPart = 5000;
  if (staged->size() < kSmallestPart || !context.take_early || !context.take_early(*staged))
    return false;
  staged = std::make_unique<pg::RowStore>(context.target.Types());
  return true;
}

std::string ReadColumns(const Context& context) {
  std::string columns;
  for (const std::size_t position : context.target.SourceColumns()) {
    const source::Column& column = context.plan.column(position);
    columns += column.remote_name + " " + column.type.Sql() + ",";
  }
  return columns;
}

Rows Stage(const Target& target, pg::RowStream& rows) {
  Rows staged = std::make_unique<pg::RowStore>(target.Types());
  staged->AddAll(rows);
  return staged;
}

}  // namespace tablesync::read
