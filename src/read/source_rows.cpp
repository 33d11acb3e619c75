#include "read/source_rows.h"

#include "read/duplicates.h"
#include "read/pages.h"

namespace tablesync::read {

using core::Error;
using target::Conversion;
namespace sqlstate = core::sqlstate;

class SourceRows::Checked : public pg::RowStream {
 public:
  Checked(const SourceRows& owner, pg::Stream rows, Watermark* watermark,
          std::optional<std::size_t> cursor)
      : owner_(owner), rows_(std::move(rows)), watermark_(watermark), cursor_(cursor) {}

  const pg::Row* Next() override {
    const pg::Row* row = rows_->Next();
    if (row == nullptr) return nullptr;
    for (std::size_t column = 0; column < owner_.key_width_; ++column) {
      if (!row->nulls[column]) continue;
      Error error(sqlstate::kNotNullViolation, "a key cannot be NULL",
                  "Correct the row, leave it out with a filter, or choose another key.");
      source::NameValue(error, owner_.columns_, column, owner_.key_width_, *row);
      throw Error(error);
    }
    if (watermark_ != nullptr && !row->nulls[*cursor_]) {
      watermark_->Observe(row->values[*cursor_]);
    }
    ++owner_.context_.stats.rows_read;
    if (owner_.context_.progress != nullptr) owner_.context_.progress->CountRow();
    return row;
  }

 private:
  const SourceRows& owner_;
  pg::Stream rows_;
  Watermark* watermark_;
  std::optional<std::size_t> cursor_;
};

SourceRows::SourceRows(const Context& context, const RowRequest& request)
    : context_(context), key_width_(context.target.key_width), row_(context.target.columns.size()) {
  const Plan& plan = context.plan;
  const Target& target = context.target;
  const pg::UseMemory use(memory_.get());
  std::fill_n(row_->nulls, target.columns.size(), true);
  FillConstants();

  Positions fetched;
  for (std::size_t position = 0; position < target.columns.size(); ++position) {
    const target::LayoutColumn& column = target.columns[position];
    const bool in_key = position < key_width_;
    const bool is_wanted =
        in_key || !request.only ||
        std::find(request.only->begin(), request.only->end(), position) != request.only->end();
    if (!column.mapped->source || !is_wanted) continue;
    fetched.push_back(*column.mapped->source);
    mappings_.push_back(
        {.position = position,
         .conversion = Conversion(column.name, column.mapped->incoming_type, column.type,
                                  plan.spec.truncate_text && !in_key)});
    converts_ |= !mappings_.back().conversion.IsIdentity();
  }
  const bool may_repeat = !plan.key.empty() && !target.keys_are_unique;
  std::optional<std::size_t> cursor;
  if (plan.cursor && (may_repeat || request.watermark != nullptr)) {
    cursor = std::find(fetched.begin(), fetched.end(), *plan.cursor) - fetched.begin();
    if (cursor == fetched.size()) fetched.push_back(*plan.cursor);
  }
  for (const std::size_t source : fetched) columns_.push_back(plan.column(source));

  rows_ = std::make_unique<Checked>(
      *this,
      ReadInPages(context,
                  {.columns = fetched, .key_width = key_width_, .condition = request.condition}),
      request.watermark, cursor);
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
  rows_ = OneRowPerKey(*rows_, columns_, key, cursor);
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
  const pg::Row* read = rows_->Next();
  if (read == nullptr) return nullptr;
  for (std::size_t i = 0; i < mappings_.size(); ++i) {
    row_->values[mappings_[i].position] = read->values[i];
    row_->nulls[mappings_[i].position] = read->nulls[i];
  }
  if (!converts_) return row_.get();

  row_memory_.Reset();
  const pg::UseMemory use(row_memory_.get());
  std::size_t column = 0;
  try {
    pg::Guard([&] {
      for (; column < mappings_.size(); ++column) {
        const auto& [position, conversion] = mappings_[column];
        if (conversion.IsIdentity()) continue;
        if (conversion.Apply(row_->values[position], row_->nulls[position]))
          ++context_.stats.values_changed;
      }
    });
  } catch (Error& error) {
    source::NameValue(error, columns_, column, key_width_, *read);
    if (error.hint.empty() && error.sqlstate.starts_with("22")) {
      error.hint = error.sqlstate == "22001"
                       ? "Widen the target column, or set truncate_text => true."
                       : "Change the target column's type, or convert the value in a query.";
    }
    throw;
  }
  return row_.get();
}

Rows Stage(const Target& target, pg::RowStream& rows) {
  Rows staged = std::make_unique<pg::RowStore>(target.Types());
  staged->AddAll(rows);
  return staged;
}

}  // namespace tablesync::read
