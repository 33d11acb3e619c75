#include "source/connection.h"

namespace tablesync::source {
namespace {

// A source quotes the value on which a filter, view or query fails, and does not say its column.
template <typename Work>
auto WithoutValues(const Work& work) {
  try {
    return work();
  } catch (core::Error& error) {
    if (error.blames_row || !error.sqlstate.starts_with("22")) throw;
    const std::string place = error.context;
    HideValue(error, "a value cannot be read");
    error.context = place;
    throw;
  }
}

class PrivateStream : public pg::RowStream {
 public:
  explicit PrivateStream(pg::Stream rows) : rows_(std::move(rows)) {}
  const pg::Row* Next() override {
    return WithoutValues([&] { return rows_->Next(); });
  }

 private:
  pg::Stream rows_;
};

}  // namespace

pg::Stream StreamWith(Privacy privacy, Connection& connection, Fetch fetch) {
  fetch.privacy = privacy;
  if (privacy != Privacy::kTransforms) return connection.Stream(std::move(fetch));
  return std::make_unique<PrivateStream>(
      WithoutValues([&] { return connection.Stream(std::move(fetch)); }));
}

Clock Clock::Parse(const std::string& utc, const std::string& local) {
  const pg::Type timestamp{TIMESTAMPOID};
  return {.instant = DatumGetTimestamp(timestamp.FromText(utc)),
          .wall_time = DatumGetTimestamp(timestamp.FromText(local))};
}

std::string Connection::Sql(const Select& select) const {
  core::Names items;
  for (const Column& column : select.columns) {
    // An alias that no column has, since ORDER BY prefers aliases.
    items.push_back(Fetched(column) + " AS " +
                    core::Identifier("#" + std::to_string(items.size()), dialect()));
  }
  core::Names order;
  for (const Column& column : select.order) {
    order.push_back(Compared(column) + (select.direction == core::Side::kBelow ? " DESC" : ""));
  }
  std::string sql = "SELECT " + core::Join(items) + select.from;
  if (!order.empty()) sql += " ORDER BY " + core::Join(order);
  if (select.limit) sql += " LIMIT " + std::to_string(*select.limit);
  if (select.offset > 0) sql += " OFFSET " + std::to_string(select.offset);
  return sql;
}

void HideValue(core::Error& error, const std::string& message) {
  error.message = message;
  error.detail =
      "The server's message is withheld, since it could show a value that transform hides.";
  error.context.clear();
}

bool IsAboutValue(const core::Error& error) {
  // Some types call bad input a syntax error, and some casts call NaN unsupported.
  const std::string& state = error.sqlstate;
  return state.starts_with("22") || state.starts_with("23") || state.starts_with("54") ||
         state == core::sqlstate::kSyntaxError || state == core::sqlstate::kNotSupported;
}

void NameValue(core::Error& error, const Columns& columns, std::size_t column,
               std::size_t key_width, const pg::Row& row) {
  // Data errors and domain violations leave the server able to print a key before the rollback.
  error.blames_row = IsAboutValue(error);
  if (!error.blames_row) return;
  error.column = columns[column].name;
  if (columns[column].is_private)
    HideValue(error, "the value cannot be read, transformed or stored");
  std::string place = "column " + core::Quoted(columns[column].name);
  if (key_width > 0) {
    core::Names key = NamesOf(columns);
    key.resize(key_width);
    place += ", key " + pg::DescribeKey(key, TypesOf(columns), row);
  }
  error.message = place + ": " + error.message;
}

}  // namespace tablesync::source
