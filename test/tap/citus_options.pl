# Each option, and each change of a source's schema, does on a Citus table as on an ordinary one.

use strict;
use warnings FATAL => 'all';

use Citus qw(citus_kinds citus_rig);
use Logged;
use Rig qw(has_extension);
use Test::More;

plan skip_all => 'Citus is not installed for this PostgreSQL' if !has_extension('citus');

my $rig = citus_rig('Logged');
my $source = $rig->source;
my %KINDS = citus_kinds();

# A job's options, and then its steps. A run follows each step, which is SQL for the source's table,
# options to alter, or SQL for both targets.
my $CHANGE = q{UPDATE t SET "Pay" = 0 WHERE id = 1; DELETE FROM t WHERE id = 2;}
  . q{INSERT INTO t VALUES (20, 0, 'new', 20)};
my @SHAPING = (
    $CHANGE,
    { naming => 'snake_case' },
    { rename => '{"id": "no", "v": "pay", "Pay": "v"}' },
    { synced_at => '_synced_at', indexes => 'all' },
    q{UPDATE t SET v = 'later' WHERE id = 3; DELETE FROM t WHERE id = 4},
    { transform => '{"v": "md5(v)"}' },
    { transform => '{"v": "md5(v)", "Pay": "\"Pay\" <> 0"}' },
    'DROP INDEX t_v; CREATE INDEX ON t (region)',
    { synced_at => 'at' },
);
my @EVOLVING = (
    'DELETE FROM t WHERE id = 2',
    'ALTER TABLE t RENAME v TO w',
    'ALTER TABLE t RENAME id TO no',
    'ALTER TABLE t ALTER "Pay" TYPE bigint',
    'ALTER TABLE t ALTER "Pay" TYPE text',
    q{ALTER TABLE t ADD at timestamp DEFAULT '2026-01-01', ADD day date DEFAULT '2026-01-01'},
    'ALTER TABLE t ALTER at TYPE timestamptz, ALTER day TYPE timestamptz',
    'ALTER TABLE t DROP w',
    'ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (no, region)',
    'ALTER TABLE t ADD part int DEFAULT 1, DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (no, part)',
    'INSERT INTO t (no, region, part) VALUES (1, 0, 2)',
);
my @REFUSING = (
    \'ALTER TABLE %s ADD CHECK ("Pay" >= 0); ALTER TABLE %s ALTER v SET NOT NULL',
    q{UPDATE t SET "Pay" = -1 WHERE id IN (1, 6); UPDATE t SET v = 'good' WHERE id IN (2, 7);}
      . q{INSERT INTO t VALUES (20, 0, NULL, 1), (21, 0, 'good', 1); DELETE FROM t WHERE id = 3},
    q{UPDATE t SET "Pay" = 1 WHERE id = 1; DELETE FROM t WHERE id = 20},
);
my %MODES = (
    mirror => [],
    history => [ mode => 'history' ],
    keyless => [ key => 'none' ],
);

sub distribute {
    my ( $name, $kind ) = @_;
    return $rig->sql( 'SELECT '
          . sprintf( $KINDS{$kind}, $name )
          . "; SELECT truncate_local_data_after_distributing_table('$name')" );
}

sub outcome {
    my ($name) = @_;
    my $counts = 'rows_inserted, rows_updated, rows_deleted';
    return $rig->sql( <<~"SQL" ) =~ s/$name//grx;
        SELECT * FROM sync_diff('$name') ORDER BY 1, 2;
        SELECT $counts FROM sync_run('$name', dry_run => true);
        SELECT $counts FROM sync_run('$name');
        SELECT regexp_replace(t::text, '"[^"]*:[^"]*[.][^"]*"', 'time', 'g') FROM (TABLE $name OFFSET 0) t ORDER BY 1;
        SELECT attname, atttypid::regtype FROM pg_attribute WHERE attrelid = '$name'::regclass AND attnum > 0;
        SELECT regexp_replace(indexdef, 'INDEX.*USING', '') FROM pg_indexes WHERE tablename = '$name' ORDER BY 1;
        SELECT key, sqlstate FROM sync_rejects WHERE job = '$name' ORDER BY 1;
        SELECT change, name, pending FROM sync_schema_changes WHERE job = '$name' ORDER BY 1, 2;
        SQL
}

# Returns what the steps make of a Citus table, and of an ordinary one.
sub outcomes {
    my ( $name, $kind, $options, @steps ) = @_;
    $source->sql(<<~'SQL');
        DROP TABLE IF EXISTS t;
        CREATE TABLE t (id int PRIMARY KEY, region int, v text, "Pay" int);
        CREATE INDEX t_v ON t (v);
        INSERT INTO t SELECT n, n % 2, 'v' || n, n FROM generate_series(1, 8) n;
        SQL
    my @names = ( $name, "${name}_twin" );
    for (@names) {
        $rig->job( $_, source => 'src.t', @{$options} );
        $rig->run($_);
    }
    distribute( $name, $kind );
    my %outcomes;
    for my $step (@steps) {
        $source->sql($step) if !ref $step;
        for (@names) {
            $rig->alter( $_, %{$step} ) if ref $step eq 'HASH';
            $rig->sql( ${$step} =~ s/%s/$_/grx ) if ref $step eq 'SCALAR';
            $outcomes{$_} .= outcome($_) . "\n";
        }
    }
    $rig->sql("SELECT sync_drop_job('$_')") for @names;
    return @outcomes{@names};
}

for my $kind (qw(by_key reference)) {
    for my $mode ( $kind eq 'by_key' ? sort keys %MODES : 'mirror' ) {
        my @options = @{ $MODES{$mode} };
        my %scenarios = (
            shaping => [ \@options, @SHAPING ],
            evolution => [ \@options, @EVOLVING ],
            bad_rows => [ [ @options, on_bad_row => 'set_aside' ], @REFUSING ],
        );
        for my $what ( sort keys %scenarios ) {
            my ( $got, $expected ) =
              outcomes( "${kind}_${mode}_$what", $kind, @{ $scenarios{$what} } );
            is( $got, $expected, "$kind, $mode: $what as on an ordinary table" );
        }
    }
}

# Makes a source table with the rows 1 to 5, and a distributed target that a job has loaded.
sub distributed {
    my ( $name, @options ) = @_;
    $rig->loaded( $name, @options );
    return distribute( $name, 'by_key' );
}

sub a_log_is_not_read {
    distributed('watched');
    $rig->sql(q{UPDATE watched SET v = 'mine' WHERE id = 1});
    $source->sql('DELETE FROM watched WHERE id = 2');
    $rig->runs(
        'watched', '+0 ~1 -1',
        'the target is a Citus table',
        'a job compares once its target is distributed, and undoes an outside write'
    );
    $rig->fails(
        q{SELECT sync_alter_job('watched', schedule => 'continuous')},
        [ '55000', 'cannot be continuous, since the target is a Citus table' ],
        'continuous is refused'
    );
    return;
}

sub a_run_gives_way {
    distributed('busy');
    my $release = $rig->hold('BEGIN; SELECT count(*) FROM busy');
    $source->sql('ALTER TABLE busy ADD more int DEFAULT 1');
    my $finish = $rig->run_in_background('busy');
    $rig->await(q{SELECT phase = 'waiting' FROM sync_progress WHERE job = 'busy'});
    is( $rig->sql(q{SET lock_timeout = '10s'; SELECT count(*) FROM busy}),
        5, 'readers go on while a run waits to add a column' );
    $release->('COMMIT');
    is( $finish->(), '+0 ~5 -0', 'and then the run does' );

    $release = $rig->hold(q{BEGIN; UPDATE busy SET v = 'mine' WHERE id = 1});
    $source->sql(q{UPDATE busy SET v = 'theirs'});
    $finish = $rig->run_in_background('busy');
    $rig->await(q{SELECT phase = 'waiting' FROM sync_progress WHERE job = 'busy'});
    is( $source->sql(q{SET lock_timeout = '10s'; BEGIN; LOCK busy; COMMIT; SELECT 'free'}),
        'free', 'it leaves its source while a row is locked on a worker' );
    $release->('COMMIT');
    is( $finish->(), '+0 ~5 -0', 'and goes on when that is free' );

    $rig->sql(q{CREATE TABLE noted (id int PRIMARY KEY); SELECT create_distributed_table('noted', 'id')});
    $rig->alter( 'busy', after_sql => 'INSERT INTO noted SELECT generate_series(1, 1)' );
    $release = $rig->hold('BEGIN; INSERT INTO noted VALUES (1)');
    $finish = $rig->run_in_background('busy');
    $rig->await(q{SELECT phase = 'waiting' FROM sync_progress WHERE job = 'busy'});
    $release->('ROLLBACK');
    is( $finish->(), '+0 ~0 -0', 'it also gives way where Citus sends rows by COPY' );
    $rig->alter( 'busy', reset => 'after_sql' );

    $source->sql(q{UPDATE busy SET v = 'again'});
    is(
        $rig->sql( <<~'SQL' ), "5\n0", 'what the caller does next may wait as long as before' );
            BEGIN; SELECT rows_updated FROM sync_run('busy');
            SELECT current_setting('lock_timeout') FROM busy WHERE id = 1 AND current_setting('lock_timeout') <> v; COMMIT
            SQL
    return;
}

sub history_is_read {
    distributed( 'versions', mode => 'history' );
    my $then = $rig->sql('SELECT now()');
    $source->sql(q{UPDATE versions SET v = 'new'; DELETE FROM versions WHERE id > 2});
    $rig->run('versions');
    is( $rig->rows( "sync_as_of(NULL::versions, '$then') WHERE id IN (2, 3)", 'id, v' ),
        '2|v 3|v', 'sync_as_of reads all shards' );
    is(
        $rig->rows(
            "sync_as_of(NULL::versions, '$then') a JOIN versions b USING (id) WHERE b.totimestamp IS NULL",
            'id, a.v, b.v'
        ),
        '1|v|new 2|v|new',
        'and can be joined with a Citus table'
    );
    return;
}

sub times_keep_the_zone_of_the_job {
    distributed( 'zoned', mode => 'upsert', time_zone => 'CET' );
    $source->sql(q{ALTER TABLE zoned ADD at timestamp DEFAULT '2026-07-01 12:00'});
    $rig->run('zoned');
    $source->sql('DELETE FROM zoned; ALTER TABLE zoned ALTER at TYPE timestamptz');
    $rig->run('zoned');
    is( $rig->rows( 'zoned', q{DISTINCT at = '2026-07-01 10:00+00'} ),
        't', q{stored times are taken to be in the job's zone, not in a worker's} );
    return;
}

sub constraints_between_rows {
    $source->sql(<<~'SQL');
        CREATE TABLE seats (id int PRIMARY KEY, hall int, seat int, kind int);
        INSERT INTO seats VALUES (1, 1, 1, 1), (2, 1, 1, 1), (3, 2, 1, 9), (4, 2, 2, 1), (5, NULL, 1, 1);
        SQL
    $rig->sql(<<~'SQL');
        CREATE TABLE kinds (id int PRIMARY KEY); INSERT INTO kinds VALUES (1);
        SELECT create_reference_table('kinds');
        CREATE TABLE seats (id int, hall int, seat int, kind int REFERENCES kinds, UNIQUE (hall, seat));
        SELECT create_distributed_table('seats', 'hall');
        SQL
    $rig->job('seats');
    $rig->run_fails( 'seats', ['set_aside'], 'a bad row fails the run, with the hint' );
    $rig->alter( 'seats', on_bad_row => 'set_aside' );
    my $rejects = q{sync_rejects WHERE job = 'seats'};
    is(
        $rig->run('seats') . q{ } . $rig->rows( $rejects, q{key ->> 'id', sqlstate} ),
        '+2 ~0 -0 2|23505 3|23503 5|22004',
        'a repeated value, a missing parent and a row without a shard are set aside'
    );
    $source->sql(<<~'SQL');
        DELETE FROM seats WHERE id NOT IN (1, 4);
        UPDATE seats SET hall = 1 WHERE id = 4;
        UPDATE seats SET hall = 2, seat = 2, kind = 9 WHERE id = 1;
        SQL
    is(
        join( q{ },
            $rig->run('seats'),
            $rig->rows( 'seats', 'id, hall' ),
            $rig->rows( $rejects, 'sqlstate' ) ),
        '+0 ~1 -0 1|1 4|1 23503',
        'a bad row that would move to another shard keeps its older copy'
    );
    return;
}

sub a_key_needs_the_distribution_column {
    distributed('rekeyed');
    $source->sql(
        'UPDATE rekeyed SET v = id; ALTER TABLE rekeyed DROP CONSTRAINT rekeyed_pkey, ADD PRIMARY KEY (v)');
    $rig->run_fails(
        'rekeyed',
        [ '0A000', 'do not include the partition column' ],
        'a key without the distribution column is refused'
    );
    $rig->alter( 'rekeyed', key => 'id' );
    is( $rig->run('rekeyed'), '+0 ~5 -0', 'and the job can keep the former one' );
    $rig->alter( 'rekeyed', key => 'none' );
    $source->sql('DELETE FROM rekeyed WHERE id = 1');
    is( $rig->run('rekeyed'), '+0 ~0 -1', 'or go on without a key' );
    return;
}

sub statistics_lose_raw_values {
    my $sampled =
      q{SELECT count(*) FROM pg_stats WHERE tablename = ''%s'' AND most_common_vals::text = ''{v}''};
    distributed('masked');
    $rig->sql(q{INSERT INTO masked SELECT n, 'v' FROM generate_series(6, 40) n; ANALYZE masked});
    $rig->alter( 'masked', mode => 'upsert', transform => '{"v": "md5(v)"}' );
    my $samples =
      sub { $rig->rows( "run_command_on_shards('masked', '$sampled')", 'DISTINCT result' ) };
    is( $samples->(), 1, 'the statistics of each shard have a raw value' );
    $rig->run('masked');
    is( $samples->(), 0, 'until a transform is applied' );

    $rig->loaded('copied');
    distribute( 'copied', 'reference' );
    $rig->sql('ANALYZE copied');
    $rig->alter( 'copied', transform => '{"v": "md5(v)"}' );
    $rig->fails(
        q{BEGIN; SELECT count(*) FROM copied; SELECT sync_run('copied')},
        [ '0A000', 'raw values in the statistics', 'SET citus.enable_local_execution = off' ],
        'a run is refused where a shard on the coordinator would keep them'
    );
    $rig->run('copied');
    is( $rig->rows( "run_command_on_placements('copied', '$sampled')", 'DISTINCT result' ),
        0, 'and in a transaction of its own removes them there too' );
    return;
}

sub many_changed_rows {
    $source->sql(
        'CREATE TABLE many (id int PRIMARY KEY, v int); INSERT INTO many SELECT generate_series(1, 12000), 0');
    $rig->job('many');
    $rig->run('many');
    distribute( 'many', 'by_key' );
    $source->sql('UPDATE many SET v = 1; INSERT INTO many SELECT generate_series(12001, 24000), 1');
    is( $rig->run('many') . q{ } . $rig->rows( 'many', 'sum(v)' ),
        '+12000 ~12000 -0 24000', 'many changed rows all reach the shards' );
    return;
}

a_log_is_not_read();
a_run_gives_way();
history_is_read();
times_keep_the_zone_of_the_job();
constraints_between_rows();
a_key_needs_the_distribution_column();
statistics_lose_raw_values();
many_changed_rows();

done_testing();
