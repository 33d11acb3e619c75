package Twin;

# Syncs a special kind of target beside an ordinary table, in every mode, and compares the two.

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use Test::More import => [qw(note)];

our @EXPORT_OK = qw(agrees_in_every_mode);

my %JOBS = (
    mirror => [],
    by_cursor => [ cursor => 'm', lookback => 0 ],
    marking => [ on_delete => 'mark' ],
    keyless => [ key => 'none' ],
    reloaded => [ mode => 'full' ],
    truncated => [ mode => 'full', cleanup => 'truncate' ],
    append => [ mode => 'append', cursor => 'none' ],
    logged => [ mode => 'append', key => 'none', cursor => 'm', lookback => 2 ],
    upsert => [ mode => 'upsert', cursor => 'm', query => 'SELECT * FROM t', server => 'src' ],
    history => [ mode => 'history', track_columns => 'v' ],
);

# Each leaves the source with some rows new, changed, moved to another region, or gone.
my @CHANGES = (
    q{INSERT INTO t SELECT n, n % 2, 'a', '[]', 1 FROM generate_series(1, 20) n},
    q{UPDATE t SET v = NULL, m = 2 WHERE id % 4 = 0; DELETE FROM t WHERE id % 5 = 0},
    q{UPDATE t SET region = 1 - region, m = 3 WHERE id < 7; INSERT INTO t VALUES (5, 0, 'back', '{}', 3)},
    q{ALTER TABLE t ADD added int DEFAULT 7},
    q{UPDATE t SET j = '[ ]', m = 4 WHERE id = 1; DELETE FROM t WHERE id = 2},
);

sub _target {
    my ( $name, %options ) = @_;
    my $is_history = ( $options{mode} // q{} ) eq 'history';
    return (
        name => $name,
        columns => 'id int, region int, v text, j json, m int, own text DEFAULT \'mine\''
          . ( $is_history ? ', fromtimestamp timestamptz, totimestamp timestamptz' : q{} )
          . ( $options{on_delete} ? ', _sync_deleted_at timestamptz' : q{} ),
        key => $options{key} ? undef : 'id' . ( $is_history ? ', fromtimestamp' : q{} ),
    );
}

sub _outcome {
    my ( $rig, $name, $changes_columns ) = @_;
    my $differences = $changes_columns ? q{} : "SELECT * FROM sync_diff('$name') ORDER BY 1, 2;";
    return $rig->sql( <<~"SQL" );
        $differences
        SELECT rows_inserted, rows_updated, rows_deleted FROM sync_run('$name');
        SELECT (r - 'fromtimestamp' - 'totimestamp' - '_sync_deleted_at')::text, j::text,
          coalesce(r ->> 'totimestamp', r ->> '_sync_deleted_at') IS NULL
        FROM (SELECT to_jsonb(t) r, j FROM $name t) w ORDER BY 1, 2, 3;
        SQL
}

# `create` gets a table's name, columns and key, and makes it. `add_column` gets its name, for a
# kind whose columns a run cannot change everywhere.
sub agrees_in_every_mode {
    my ( $rig, $kind, %how ) = @_;
    note $kind;
    $rig->source->sql( 'DROP TABLE IF EXISTS t;'
          . 'CREATE TABLE t (id int PRIMARY KEY, region int, v text, j json, m int)' );
    my @modes = sort keys %JOBS;
    for my $mode (@modes) {
        my %options = ( key => 'id', @{ $JOBS{$mode} } );
        my %target = _target( "${kind}_$mode", @{ $JOBS{$mode} } );
        $how{create}->(%target);
        $rig->sql("CREATE TABLE $target{name}_twin ($target{columns})");
        $options{source} = 'src.t' if !$options{query};
        $rig->job( $_, %options ) for $target{name}, "$target{name}_twin";
    }
    my ( %got, %expected );
    for my $change (@CHANGES) {
        my $changes_columns = $change =~ /^ALTER/x;
        $rig->source->sql($change);
        for my $mode (@modes) {
            my $name = "${kind}_$mode";
            $how{add_column}->($name) if $changes_columns && $how{add_column};
            $got{$mode} .= _outcome( $rig, $name, $changes_columns );
            $expected{$mode} .= _outcome( $rig, "${name}_twin", $changes_columns );
        }
    }
    $rig->is( $got{$_}, $expected{$_}, "$kind: $_ does as on an ordinary table" ) for @modes;
    return;
}

1;
