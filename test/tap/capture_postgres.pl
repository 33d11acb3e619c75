# Reading a PostgreSQL source's log: the slot's life, and each reason to distrust what it gives.

use strict;
use warnings FATAL => 'all';

use Logged qw(start_logged_node);
use Rig qw(eventually literal start_node);
use Test::More;

plan skip_all => 'TABLESYNC_READERS leaves out copy'
  if ( $ENV{TABLESYNC_READERS} // 'copy' ) !~ /copy/x;

my $origin = start_logged_node('origin');
my $rig = Logged->new( source_node => $origin );
my $source = $rig->source;
my $edits = 0;

sub edit {
    my ($table) = @_;
    return "UPDATE $table SET v = 'edit " . ++$edits . q{' WHERE id = 1};
}

sub set {
    my ( $name, $value ) = @_;
    $source->sql("ALTER SYSTEM SET $name = '$value'; SELECT pg_reload_conf()");
    return eventually( sub { $source->sql("SHOW $name") eq $value }, $name );
}

sub slot {
    my ($columns) = @_;
    eventually( sub { !$source->sql('SELECT 1 FROM pg_replication_slots WHERE active') }, 'rest' );
    return $source->sql("SELECT $columns FROM pg_replication_slots");
}

sub setting_up {
    my $plain = Rig->new( source_node => start_node('plain') );
    $plain->source->sql('CREATE TABLE keyed (id int PRIMARY KEY); CREATE TABLE keyless (id int)');
    return $plain->fails(
        q{SELECT sync_add_source('log', } . literal( $plain->source->uri ) . q{, capture => ' Log')},
        [
            '55000', 'wal_level = logical',
            q{max_slot_wal_keep_size = '10GB'}, 'ALTER ROLE reader REPLICATION',
            'CREATE PUBLICATION tablesync FOR TABLE public.keyed;'
        ],
        'the error has all that the source lacks, and publishes no keyless table'
    );
}

# Runs on the source the statements that the error of $sql gives.
sub follow_advice {
    my ( $advised, $sql ) = @_;
    $advised->attempt($sql);
    my @statements = $advised->messages =~ /((?:CREATE|ALTER)[ ](?:PUBLICATION|TABLE)[^;]*;)/gx;
    return $advised->source->sql( join q{}, @statements );
}

sub advice_breaks_no_write {
    my $advised = Rig->new( source_node => start_logged_node('advised') );
    my $doubled = 'g int GENERATED ALWAYS AS (k * 2) STORED';
    my @tables = qw(keyless other_key listed generated_key full_identity);
    $advised->source->sql( <<~"SQL" );
        CREATE TABLE keyless (k int);
        CREATE TABLE other_key (k int NOT NULL UNIQUE, id serial PRIMARY KEY, $doubled);
        CREATE TABLE listed (k int NOT NULL UNIQUE, id serial PRIMARY KEY, v int);
        CREATE PUBLICATION theirs FOR TABLE listed (id, k);
        CREATE TABLE generated_key (k int, $doubled PRIMARY KEY);
        CREATE TABLE full_identity (k int PRIMARY KEY, $doubled); ALTER TABLE full_identity REPLICA IDENTITY FULL;
        CREATE PUBLICATION tablesync FOR ALL TABLES WITH (publish = 'insert')
        SQL
    my $writes = join q{}, map { "INSERT INTO $_ VALUES (1); UPDATE $_ SET k = 2; DELETE FROM $_ RETURNING k;" } @tables;
    my $all_work = sub { is( $advised->source->sql($writes), "2\n2\n2\n2\n2", "the source can be written after the advice for $_[0]" ) };
    my $add = q{SELECT sync_add_source('log', } . literal( $advised->source->uri ) . q{, capture => 'log'};
    follow_advice( $advised, "$add)" );
    $all_work->('a publication of inserts');
    $advised->source->sql('DROP PUBLICATION tablesync');
    $advised->sql("$add, publication => 'tablesync_all')");
    follow_advice( $advised, $advised->job_sql( $_, source => "log.$_", key => 'k', schedule => 'continuous' ) )
      for qw(other_key listed full_identity);
    $all_work->('tables with a generated column or a column list');
    return is( $advised->source->sql(q{SELECT tablename FROM pg_publication_tables WHERE pubname <> 'theirs' ORDER BY 1}),
        "full_identity\nlisted\nother_key", 'which has published them' );
}

sub any_standby {
    my $uri = literal( $source->uri );
    set( synchronous_standby_names => 'ANY 1 (*)' );
    $source->sql( 'SET synchronous_commit = local;' . edit('t') );
    $rig->runs( 't', '+0 ~1 -0', 'the source would take us for a synchronous standby', 'the log is not read where commits could wait for us' );
    $rig->fails( "SELECT sync_add_source('again', $uri, capture => 'log')",
        [ '55000', 'synchronous_standby_names' ], 'and capture is refused' );
    set( synchronous_standby_names => q{} );
    return $rig->recovers( 't', '+0 ~0 -0', 'no earlier run', 'until the setting is changed' );
}

sub first_run {
    $source->sql('CREATE TABLE early (id int PRIMARY KEY)');
    $rig->job('early');
    $rig->sql(q{SELECT sync_run('early', dry_run => true)});
    is( slot('count(*)'), 0, 'a dry run makes no slot' );
    my $writer = $source->hold('BEGIN; INSERT INTO early VALUES (1)');
    $rig->attempt(q{SET statement_timeout = '1s'; SELECT sync_run('early')});
    $rig->runs( 'early', '+0 ~0 -0', 'the slot cannot be made until', 'an open transaction puts it off' );
    $writer->('COMMIT');
    is( slot('count(*)'), 0, 'a run that is cancelled while it makes the slot leaves none' );
    return $rig->is( $rig->run('early'), '+1 ~0 -0', 'and the next one has the rows' );
}

sub commits {
    set( synchronous_standby_names => 'absent' );
    my $writer = $source->in_background( edit('t') );
    my $waiting = q{FROM pg_stat_activity WHERE wait_event = 'SyncRep'};
    eventually( sub { $source->sql("SELECT count(*) $waiting") }, 'the commit to wait' );
    $source->sql(q{SET synchronous_commit = local; UPDATE t SET v = 'later' WHERE id = 2});
    $rig->runs( 't', '+0 ~1 -0', 'log', 'a commit is logged, but not visible' );
    $rig->run('t');
    set( synchronous_standby_names => q{} );
    $writer->();
    $rig->runs( 't', '+0 ~1 -0', 'log', 'and is read once it is' );

    set( wal_writer_delay => '10s' );
    $source->sql( 'SET synchronous_commit = off;' . edit('t') );
    $rig->runs( 't', '+0 ~1 -0', 'log', 'so is one that is visible, but not flushed' );

    $source->sql( 'BEGIN;' . edit('t') . q{; PREPARE TRANSACTION 'p'} );
    $rig->run('t') for 1 .. 2;
    $source->sql(q{COMMIT PREPARED 'p'});
    return $rig->runs( 't', '+0 ~1 -0', 'log', 'and one that was prepared long before' );
}

sub large_values {
    $source->sql( <<~'SQL' );
        CREATE TABLE toasted (k text PRIMARY KEY, body text, n int);
        ALTER TABLE toasted ALTER k SET STORAGE EXTERNAL, ALTER body SET STORAGE EXTERNAL;
        INSERT INTO toasted VALUES (repeat('k', 2500), repeat('b', 50000), 0)
        SQL
    $rig->job('toasted');
    $rig->run('toasted');
    $source->sql('UPDATE toasted SET n = 1');
    $rig->runs( 'toasted', '+0 ~1 -0', 'log', 'a row whose key is stored out of line' );
    return $rig->is( $rig->rows( 'toasted', 'length(body), n' ), '50000|1', 'keeps its large value' );
}

# The source's own settings would print each of these in another way.
sub key_types {
    my $odd = Logged->new(
        source_options => q{ENCODING LATIN1 LOCALE 'C' TEMPLATE template0},
        warehouse_options => q{ENCODING WIN1252 LOCALE 'C' TEMPLATE template0}
    );
    $odd->source->sql( 'ALTER DATABASE ' . $odd->database . " SET $_" )
      for q{datestyle = 'SQL, DMY'}, q{timezone = 'Asia/Kolkata'}, 'extra_float_digits = -5',
      'intervalstyle = sql_standard', 'bytea_output = escape';
    $odd->source->sql( <<~'SQL' );
        CREATE TYPE mood AS ENUM ('sad', 'glad');
        CREATE TABLE t (a text, b timestamptz, c float8, d interval, e bytea, f mood, g int[], h char(3), v int,
          PRIMARY KEY (a, b, c, d, e, f, g, h));
        INSERT INTO t SELECT chr(233) || n, '2024-02-03 04:05:06.7', 0.1::float8 + 0.2, '-1 day +2 hours', '\x005c',
          'glad', '{1,NULL}', 'x', 0 FROM generate_series(1, 300) n
        SQL
    $odd->job('t');
    $odd->run('t');
    $odd->source->sql('UPDATE t SET v = 1');
    $odd->runs( 't', '+0 ~300 -0', 'log', 'keys of many types, in other encodings, are updated' );
    $odd->source->sql('DELETE FROM t');
    return $odd->runs( 't', '+0 ~0 -300', 'log', 'and deleted' );
}

sub partitions {
    $source->sql( <<~'SQL' );
        CREATE TABLE parted (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (10);
        CREATE TABLE high (v text, id int PRIMARY KEY);
        INSERT INTO parted VALUES (1, 'a'), (2, 'b'); INSERT INTO high VALUES ('c', 11)
        SQL
    $rig->job('parted');
    $rig->job( 'filtered', source => 'src.parted', filter => 'id > 0' );
    $rig->run($_) for qw(parted filtered);
    $source->sql('ALTER TABLE parted ATTACH PARTITION high FOR VALUES FROM (10) TO (20)');
    $rig->recovers( 'parted', '+1 ~0 -0', 'read the rows of new transactions', 'a partition is attached' );
    $rig->recovers( 'filtered', '+1 ~0 -0', 'the source table has a new partition', 'which a job with a filter finds by comparing' );
    $source->sql( 'CREATE TABLE higher PARTITION OF parted FOR VALUES FROM (20) TO (30);'
          . q{UPDATE parted SET v = 'd' WHERE id = 2; DELETE FROM parted WHERE id = 11} );
    $rig->is( $rig->run('parted') . $rig->last_run( 'parted', q{' of ' || rows_read} ),
        '+0 ~1 -1 of 1', 'with a new empty one, a run reads only what changed' );
    $source->sql(q{INSERT INTO parted VALUES (21, 'e')});
    $rig->runs( 'parted', '+1 ~0 -0', 'log', 'and the next has its rows from the log' );
    $source->sql('ALTER TABLE parted DETACH PARTITION higher');
    $rig->recovers( 'parted', '+0 ~0 -1', 'the source table was altered', 'one is detached' );
    $source->sql('UPDATE parted SET id = 12 WHERE id = 1');
    $rig->runs( 'parted', '+1 ~0 -1', 'log', 'a row moves to it' );
    $source->sql('TRUNCATE low');
    $rig->recovers( 'parted', '+0 ~0 -1', 'it was truncated', 'one is truncated' );
    $source->sql(q{ALTER TABLE parted ALTER v TYPE text USING v || '!'});
    return $rig->recovers( 'parted', '+0 ~1 -0', 'the source table was altered', 'USING is seen' );
}

sub publication {
    my $alter = 'ALTER PUBLICATION tablesync';
    $source->sql("$alter SET TABLE t");
    $rig->run('t');
    $source->sql( "$alter DROP TABLE t;" . edit('t') . ";$alter ADD TABLE t" );
    $rig->recovers( 't', '+0 ~1 -0', 'the source table was altered', 'a table leaves and returns' );
    $source->sql( 'CREATE TABLE above (LIKE t INCLUDING ALL) PARTITION BY RANGE (id);'
          . "$alter ADD TABLE above; $alter SET (publish_via_partition_root = true)" );
    $rig->run('t');
    $source->sql( 'ALTER TABLE above ATTACH PARTITION t DEFAULT;' . edit('t') . '; ALTER TABLE above DETACH PARTITION t' );
    $rig->recovers( 't', '+0 ~1 -0', 'the source table was altered', 'or is published as a partition for a while' );
    my %narrowed = (
        "$alter DROP TABLE t" => 'it is not in publication',
        "$alter SET (publish = 'insert')" => 'the publication leaves out',
        "$alter SET TABLE t WHERE (id > 1)" => 'the publication leaves out',
        'DROP PUBLICATION tablesync' => 'the publication is missing',
    );
    for my $sql ( sort keys %narrowed ) {
        $source->sql($sql);
        $rig->run('t');
        $source->sql( edit('t') );
        $rig->runs( 't', '+0 ~1 -0', $narrowed{$sql}, $sql );
        $source->sql('DROP PUBLICATION IF EXISTS tablesync; CREATE PUBLICATION tablesync FOR TABLE t');
        $rig->run('t') for 1 .. 2;
        $source->sql( edit('t') );
        $rig->runs( 't', '+0 ~1 -0', 'log', 'and the log is read again when that is mended' );
    }
    $source->sql('ALTER TABLE t ADD u serial UNIQUE; ALTER TABLE t REPLICA IDENTITY USING INDEX t_u_key');
    $rig->run('t');
    $source->sql('DELETE FROM t WHERE id = 5');
    $rig->runs( 't', '+0 ~0 -1', 'its replica identity', 'an identity without the key' );
    $source->sql('ALTER TABLE t REPLICA IDENTITY FULL');
    $rig->run('t');
    $source->sql('DELETE FROM t WHERE id = 4');
    return $rig->runs( 't', '+0 ~0 -1', 'log', 'but a full one has it' );
}

sub stuck_slot {
    $rig->run('t');
    $source->sql( 'ALTER PUBLICATION tablesync RENAME TO away;' . edit('t') . '; ALTER PUBLICATION away RENAME TO tablesync' );
    $rig->run( 't', dry_run => 'true' );
    is( slot('count(*)'), 1, 'a dry run drops no slot, even one that cannot be read' );
    $rig->is( $rig->run('t'), '+0 ~1 -0', 'a real one compares' );
    return $rig->recovers( 't', '+0 ~0 -0', q{}, 'and replaces it' );
}

# Such a job will save no position, so there is nothing to keep for it.
sub unserved_job {
    $rig->job( 'unserved', source => 'src.early', after_sql => 'SELECT pg_advisory_xact_lock(5)' );
    my $lock = $rig->hold('SELECT pg_advisory_lock(5)');
    my $run = $rig->run_in_background('unserved');
    $rig->await(q{SELECT count(*) = 1 FROM pg_locks WHERE NOT granted});
    my $end = $source->sql( edit('t') . '; SELECT pg_current_wal_lsn()' );
    $rig->run('t') for 1 .. 2;
    is( slot("confirmed_flush_lsn >= '$end'"), 't', 'the slot moves while a job runs that the log cannot serve' );
    $lock->('SELECT 1');
    $run->();
    return $rig->sql(q{SELECT sync_drop_job('unserved')});
}

sub refused_login {
    $source->sql( 'ALTER ROLE reader NOREPLICATION;' . edit('t') );
    is( $rig->run('t'), '+0 ~1 -0', 'a job goes on when its login may no longer read the log' );
    $source->sql('ALTER ROLE reader REPLICATION');
    my $latest = q{SELECT strategy FROM sync_runs WHERE job = 't' LIMIT 1};
    like( $rig->sql($latest), qr/of\sno\suse,\ssince\s\w/x, 'its owner sees why' );
    like( $rig->sql("SET ROLE pg_monitor; $latest"),
        qr/of\sno\suse\z/x, 'and pg_monitor only that it fell back' );
    return $rig->run('t');
}

sub slot_life {
    my $name = literal( slot('slot_name') );
    my $gap = 'the source no longer has all changes';
    my $end = $source->sql(
        'CREATE TABLE noise AS SELECT generate_series(1, 9999); SELECT pg_current_wal_lsn()');
    $rig->sql(q{SELECT sync_drop_job(job) FROM sync_jobs WHERE job <> 't'});
    $rig->run('t') for 1 .. 2;
    is( slot("confirmed_flush_lsn >= '$end'"), 't', 'the slot moves when other tables are written' );
    unserved_job();
    stuck_slot();

    $source->sql( edit('t') . "; SELECT pg_replication_slot_advance($name, pg_current_wal_lsn())" );
    $rig->recovers( 't', '+0 ~1 -0', $gap, 'someone else advances it' );
    slot(1);
    $source->sql( edit('t') . "; SELECT pg_drop_replication_slot($name)" );
    $rig->has( $rig->rows( 'sync_sources', 'problem' ), ['missing'], 'sync_sources misses it' );
    $rig->recovers( 't', '+0 ~1 -0', $gap, 'and a run makes it again' );

    set( max_slot_wal_keep_size => '0' );
    $source->sql( edit('t') . '; SELECT pg_switch_wal(); CHECKPOINT' ) for 1 .. 3;
    set( max_slot_wal_keep_size => '1GB' );
    $rig->has( $rig->rows( 'sync_sources', 'problem' ), ['lost'], 'sync_sources shows a lost slot' );
    $rig->recovers( 't', '+0 ~1 -0', $gap, 'which a run replaces' );
    is( $rig->rows( 'sync_sources', 'capture, retained_bytes >= 0, problem' ), 'log|t|', 'then all is well' );

    set( max_slot_wal_keep_size => '-1' );
    $rig->runs( 't', '+0 ~0 -0', 'the source has no max_slot', 'without a limit the log is not read' );
    is( slot('count(*)'), 0, 'and no slot can fill the disk' );
    set( max_slot_wal_keep_size => '1GB' );
    $rig->run('t');

    my $uri = literal( $source->uri );
    $rig->sql("SELECT sync_add_source('src', $uri, replace => true)");
    is( slot('count(*)'), 1, 'replacing the source keeps its slot' );
    $source->sql( 'ALTER PUBLICATION tablesync RENAME TO "Other One";' . edit('t') );
    $rig->sql("SELECT sync_add_source('src', $uri, publication => 'Other One', replace => true)");
    is( slot('count(*)'), 0, 'another publication drops it' );
    $rig->sql("SELECT sync_add_source('src', $uri, replace => true)");
    $rig->recovers( 't', '+0 ~1 -0', q{}, 'and is kept when the source is replaced again' );
    $source->sql('CREATE PUBLICATION tablesync FOR TABLE t');
    $rig->sql("SELECT sync_add_source('src', $uri, capture => 'none', replace => true)");
    is( slot('count(*)'), 0, 'capture => none drops it' );
    $source->sql( edit('t') );
    $rig->capture( $source->uri );
    $rig->recovers( 't', '+0 ~1 -0', q{}, 'nothing is lost meanwhile' );
    return;
}

# The standby lacks the last commit that the warehouse has seen.
sub promotion {
    $rig->loaded('second');
    $origin->backup('base');
    my $standby = PostgreSQL::Test::Cluster->new('standby');
    $standby->init_from_backup( $origin, 'base', has_streaming => 1 );
    $source->sql( edit('t') );
    $rig->run('t');
    $origin->stop('immediate');
    $standby->append_conf( 'postgresql.conf', 'port = ' . $origin->port );
    $standby->start;
    $rig->runs( 'second', '+0 ~0 -0', 'the source is a standby', 'a standby has no slot to read' );
    system 'pg_ctl', 'promote', '--silent', '--wait', '--pgdata', $standby->data_dir;
    $rig->recovers( 't', '+0 ~1 -0', 'the source has restarted', 'a standby is promoted' );
    $rig->sql(q{SELECT sync_drop_job(job) FROM sync_jobs; SELECT sync_drop_source('src')});
    is( slot('count(*)'), 0, 'sync_drop_source drops the slot' );

    $rig->capture( $source->uri );
    $standby->append_conf( 'postgresql.conf', 'wal_level = replica' );
    $standby->restart;
    $rig->job( 'last', source => 'src.second' );
    return $rig->runs( 'last', '+5 ~0 -0', 'the source has too low a wal_level', 'a setting is taken back' );
}

$origin->append_conf( 'postgresql.conf', "max_prepared_transactions = 1\nwal_keep_size = 0" );
$origin->restart;
setting_up();
advice_breaks_no_write();
key_types();
first_run();
$rig->loaded('t');
$_->()
  for \&commits, \&any_standby, \&large_values, \&partitions, \&publication, \&refused_login,
  \&slot_life, \&promotion;
done_testing();
