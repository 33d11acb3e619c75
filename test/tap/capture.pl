# Reading by the source's log: what holds for every kind of server.

use strict;
use warnings FATAL => 'all';

use Logged qw(each_log);
use Test::More;

sub scans {
    my ($rig) = @_;
    my $count = q{SELECT seq_scan FROM pg_stat_user_tables WHERE relname = 'big'};
    my $source = $rig->source;

    # A session reports its counts as it ends.
    Rig::eventually( sub { !$source->readers }, 'the sessions to end' ) if !$source->is_mysql;
    $rig->await(
        q{SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = current_database()
          AND backend_type = 'client backend'}
    );
    return $rig->sql($count) . q{ } . ( $source->is_mysql ? q{} : $source->sql($count) );
}

sub costs_what_changed {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql( 'CREATE TABLE big (id int PRIMARY KEY, v int); INSERT INTO big SELECT n, 0 FROM '
          . $source->series(30_000) );
    $rig->job('big');
    $rig->run('big');
    $source->sql( 'UPDATE big SET v = 1 WHERE id = 7; DELETE FROM big WHERE id = 8;'
          . 'INSERT INTO big VALUES (0, 0); UPDATE big SET id = -1 WHERE id = 9' );
    $rig->is( $rig->run( 'big', dry_run => 'true' ), '+2 ~1 -2', 'a dry run counts the changes' );
    my $before = scans($rig);
    $rig->runs( 'big', '+2 ~1 -2', 'log', 'and leaves them for the next run' );
    $rig->is( $rig->last_run( 'big', 'rows_read' ), 3, 'which reads only their rows' );
    $rig->is( scans($rig), $before, 'and scans no table' );

    $source->sql( "BEGIN;\n" . "UPDATE big SET v = v + 1 WHERE id = 1;\n" x 5000 . 'COMMIT' );
    $rig->runs( 'big', '+0 ~1 -0', 'log', 'a row that changes many times' );
    $rig->has( $rig->last_run( 'big', 'strategy' ), ['of 1 key'], 'is listed once' );
    $source->sql( $source->is_mysql ? 'ANALYZE TABLE big' : 'ANALYZE big' );
    $source->sql('UPDATE big SET v = -1');
    return $rig->recovers( 'big', '+0 ~30000 -0', 'too many', 'a long list makes a run compare' );
}

# Such a list is written in parts, unless a unique value may have to be freed first.
sub long_lists {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql( 'CREATE TABLE many (id int PRIMARY KEY, v int); INSERT INTO many SELECT n, n FROM ' . $source->series(45_000) );
    $rig->sql('CREATE TABLE many_unique (id int PRIMARY KEY, v int UNIQUE)');
    my %jobs = ( many => [], many_unique => [], many_history => [ mode => 'history' ] );
    $rig->job( $_, source => 'src.many', @{ $jobs{$_} } ) for sort keys %jobs;
    $rig->run($_) for sort keys %jobs;
    $source->sql( 'UPDATE many SET v = -v WHERE id BETWEEN 2 AND 20500; UPDATE many SET id = 0 WHERE id = 45000;'
          . 'DELETE FROM many WHERE id IN (1, 15000)' );
    for my $job ( sort keys %jobs ) {
        $rig->runs( $job, '+1 ~20498 -3', 'log', "$job: a list of several parts" );
        $rig->is( $rig->run( $job, recheck => 'true' ), '+0 ~0 -0', "$job: leaves nothing to mend" );
    }
    return;
}

sub options {
    my ($rig) = @_;
    $rig->loaded(
        'shaped',
        filter => q{v <> 'out'},
        constants => '{"tenant": 1}',
        rename => '{"id": "no"}',
        transform => '{"v": "upper(v)"}'
    );
    $rig->job(
        'other',
        source => 'src.shaped',
        target => 'shaped',
        constants => '{"tenant": 2}',
        rename => '{"id": "no"}'
    );
    $rig->run($_) for qw(other shaped);
    $rig->source->sql(q{UPDATE shaped SET v = 'out' WHERE id <= 2; DELETE FROM shaped WHERE id = 3});
    $rig->runs( 'shaped', '+0 ~0 -3', 'log', 'a row that leaves the filter is deleted' );
    $rig->source->sql(q{UPDATE shaped SET v = 'in' WHERE id = 1});
    $rig->runs( 'shaped', '+1 ~0 -0', 'log', 'and one that enters it is inserted' );
    $rig->runs( 'other', '+0 ~2 -1', 'log', 'a job that ran less often has missed nothing' );
    $rig->is(
        $rig->rows( 'shaped', 'tenant, no, v' ),
        '1|1|IN 1|4|V 1|5|V 2|1|in 2|2|out 2|4|v 2|5|v',
        'and each keeps to its own rows'
    );
    $rig->alter( 'other', filter => 'id < 5' );
    $rig->is( $rig->run('other'), '+0 ~0 -1', 'a new filter applies to rows that did not change' );

    $rig->loaded( 'timed', filter => q{v < cast(now() AS char(40)) OR id > 0} );
    $rig->run('timed');
    isnt( $rig->method('timed'), 'log', 'a filter that depends on the time does not use the log' );

    $rig->loaded( 'guarded', max_delete_percent => 30 );
    $rig->source->sql('DELETE FROM guarded WHERE id > 2');
    $rig->run_fails( 'guarded', ['max_delete_percent'], 'guards hold' );
    return $rig->is( $rig->run( 'guarded', allow_deletes => 'true' ), '+0 ~0 -3', 'until lifted' );
}

sub lost_runs {
    my ($rig) = @_;
    $rig->loaded('lost');
    $rig->source->sql(q{UPDATE lost SET v = 'a' WHERE id = 1});
    $rig->sql(q{BEGIN; SELECT sync_run('lost'); SELECT sync_run('lost'); ROLLBACK});
    $rig->source->sql(q{UPDATE lost SET v = 'b' WHERE id = 2});
    $rig->runs( 'lost', '+0 ~2 -0', 'log', 'runs that are rolled back lose nothing' );

    $rig->sql(q{ALTER TABLE lost ADD CONSTRAINT picky CHECK (v <> 'bad')});
    $rig->run('lost');
    $rig->source->sql(q{UPDATE lost SET v = 'bad' WHERE id = 3; DELETE FROM lost WHERE id = 4});
    $rig->run_fails( 'lost', ['picky'], 'a run fails' );
    $rig->source->sql(q{UPDATE lost SET v = 'good' WHERE id = 3});
    return $rig->runs( 'lost', '+0 ~1 -1', 'log', 'and the next one has its changes' );
}

sub outside_writes {
    my ($rig) = @_;
    $rig->loaded('ours');
    my $update = q{UPDATE ours SET v = 'theirs' WHERE id = 1};
    my %writes = (
        'an update' => [ $update, '+0 ~1 -0' ],
        'one in replica mode' => [ "SET session_replication_role = replica; $update", '+0 ~1 -0' ],
        'one with triggers off' => [
            "ALTER TABLE ours DISABLE TRIGGER ALL; $update; ALTER TABLE ours ENABLE TRIGGER ALL",
            '+0 ~1 -0'
        ],
        'one through a parent that is gone again' => [
            'CREATE TABLE above (LIKE ours); ALTER TABLE ours INHERIT above;'
              . $update =~ s/ours/above/rx
              . '; ALTER TABLE ours NO INHERIT above',
            '+0 ~1 -0'
        ],
        'a COPY' => [ "COPY ours FROM STDIN;\n9\tx\n\\.\n", '+0 ~0 -1' ],
        'a TRUNCATE' => [ 'TRUNCATE ours', '+5 ~0 -0' ],
        'a rewrite' => [ q{ALTER TABLE ours ALTER v TYPE text USING v || '!'}, '+0 ~5 -0' ],
    );
    for my $name ( sort keys %writes ) {
        $rig->sql( $writes{$name}[0] );
        $rig->is( $rig->run('ours'), $writes{$name}[1], "$name in the target is undone" );
        $rig->runs( 'ours', '+0 ~0 -0', 'log', 'and the next run reads by the log' );
    }
    my $writer = $rig->hold("BEGIN; $update");
    my $run = $rig->run_in_background('ours');
    $writer->('COMMIT');
    $run->();
    $rig->run('ours');
    return $rig->is( $rig->rows( 'ours', 'DISTINCT v' ), 'v', 'so is a write beside a run' );
}

# The write commits after the first job has read, and before the second one does.
sub write_between_jobs {
    my ($rig) = @_;
    $rig->source->sql('CREATE TABLE shop (id int PRIMARY KEY, v int); INSERT INTO shop VALUES (1, 0), (2, 0)');
    $rig->sql( <<~'SQL' );
        CREATE TABLE shops (region text, id int, v int, PRIMARY KEY (region, id));
        CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN new; END';
        CREATE TRIGGER pause BEFORE UPDATE ON shops FOR EACH ROW WHEN (new.v = 1) EXECUTE FUNCTION pause();
        SELECT sync_create_group('regions')
        SQL
    $rig->job( $_, source => 'src.shop', target => 'shops', job_group => 'regions', constants => qq{{"region": "$_"}} )
      for qw(eu us);
    $rig->run('regions');
    $rig->source->sql('UPDATE shop SET v = 1 WHERE id = 1');
    $rig->never_give_way;
    my $lock = $rig->hold('SELECT pg_advisory_lock(7)');
    my $run = $rig->run_in_background('regions');
    $rig->await('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
    $rig->sql('UPDATE shops SET v = 9 WHERE id = 2');
    $lock->('SELECT 1');
    $run->();
    $rig->run('regions');
    return $rig->is( $rig->rows('shops'), 'eu|1|1 eu|2|0 us|1|1 us|2|0', 'and one between two jobs of a target' );
}

sub new_delete_mode {
    my ($rig) = @_;
    $rig->loaded( 'keeping', mode => 'upsert' );
    $rig->source->sql('DELETE FROM keeping WHERE id = 1');
    $rig->runs( 'keeping', '+0 ~0 -0', 'log', 'an upsert keeps a deleted row' );
    $rig->sql(q{SELECT sync_set_table('keeping', delete_mode => 'nonupdated')});
    $rig->is(
        $rig->run( 'keeping', allow_deletes => 'true' ) . q{ } . $rig->method('keeping'),
        '+0 ~0 -1 the last run did not look for deleted rows',
        'until its table gets a delete mode'
    );
    return $rig->runs( 'keeping', '+0 ~0 -0', 'log', 'and the next run reads by the log' );
}

# PostgreSQL's slot does not wait for it.
sub paused_job {
    my ($rig) = @_;
    $rig->sql('SELECT sync_drop_job(job) FROM sync_jobs');
    $rig->loaded($_) for qw(resting busy);
    $rig->alter( 'resting', enabled => 'false' );
    $rig->source->sql(q{UPDATE resting SET v = 'a' WHERE id = 1; DELETE FROM resting WHERE id = 2});
    $rig->run('busy') for 1 .. 2;
    $rig->alter( 'resting', enabled => 'true' );
    my $method = $rig->source->is_mysql ? 'log' : 'the source no longer has all changes';
    return $rig->recovers( 'resting', '+0 ~1 -1', $method, 'a job that was paused has missed nothing' );
}

sub partitioned_target {
    my ($rig) = @_;
    $rig->sql( 'CREATE TABLE whole (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);'
          . 'CREATE TABLE part PARTITION OF whole DEFAULT' );
    $rig->loaded('whole');
    $rig->source->sql(q{UPDATE whole SET v = 'a' WHERE id = 1});
    $rig->runs( 'whole', '+0 ~1 -0', 'log', 'a partitioned target' );
    $rig->job( 'part', source => 'src.ours', mode => 'upsert' );
    $rig->run('part') for 1 .. 2;
    return $rig->recovers( 'whole', '+0 ~1 -0', 'someone else', 'whose partition another job writes' );
}

sub old_snapshot {
    my ($rig) = @_;
    $rig->source->sql('CREATE TABLE late (id int PRIMARY KEY); INSERT INTO late VALUES (1)');
    $rig->sql('CREATE TABLE late (id int PRIMARY KEY)');
    $rig->job('late');
    my $session = $rig->hold('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    $rig->sql('INSERT INTO late VALUES (2)');
    $session->(q{SELECT sync_run('late'); COMMIT});
    $rig->is( $rig->run('late'), '+0 ~0 -1', 'so is a write that a first run could not see' );

    $rig->sql('INSERT INTO late VALUES (2)');
    $session = $rig->hold('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    $rig->sql('INSERT INTO late VALUES (3)');
    $session->(q{SELECT sync_run('late'); COMMIT});
    return $rig->recovers( 'late', '+0 ~0 -1', 'someone else', 'and one after a write that a run could see' );
}

sub ddl {
    my ($rig) = @_;
    my $source = $rig->source;
    $rig->loaded('moved');
    my $changes = sub {
        my ( $sql, $expected, $name ) = @_;
        $source->sql($sql);
        $rig->run('moved');
        $rig->is( $rig->rows('moved'), $expected, $name );
        $rig->runs( 'moved', '+0 ~0 -0', 'log', 'and the next run reads by the log' );
    };
    $changes->( q{TRUNCATE moved; INSERT INTO moved VALUES (1, 'a')}, '1|a', 'TRUNCATE is seen' );
    $changes->( 'ALTER TABLE moved ADD n int DEFAULT 7', '1|a|7', 'so is a default' );
    $changes->(
        'ALTER TABLE moved DROP n; ALTER TABLE moved ADD n int DEFAULT 8',
        '1|a|8', 'and a column that is replaced'
    );
    $changes->(
        q{CREATE TABLE fresh (id int PRIMARY KEY, v varchar(20), n int); INSERT INTO fresh VALUES (2, 'b', 1);}
          . 'ALTER TABLE moved RENAME TO stale; ALTER TABLE fresh RENAME TO moved',
        '2|b|1',
        'and a swap by rename'
    );
    $source->sql(q{CREATE TABLE unrelated (id int PRIMARY KEY); DROP TABLE stale});
    return $rig->runs( 'moved', '+0 ~0 -0', 'log', 'DDL on other tables costs nothing' );
}

sub text_keys {
    my ($rig) = @_;
    $rig->source->sql( <<~'SQL' );
        CREATE TABLE named (a varchar(9), b date, c decimal(20,4), v int, PRIMARY KEY (c, a, b));
        INSERT INTO named VALUES ('ann', '2024-02-29', -1.5, 0), ('it''s é', '1000-01-01', 1234567890123.0001, 0),
          ('', '9999-12-31', 0, 0)
        SQL
    $rig->job('named');
    $rig->run('named');
    $rig->source->sql('UPDATE named SET v = 1');
    $rig->runs( 'named', '+0 ~3 -0', 'log', 'a key of several types' );
    $rig->source->sql(q{UPDATE named SET a = 'ANN' WHERE a = 'ann'});
    $rig->runs( 'named', '+1 ~0 -1', 'log', 'one that changes only in letter case' );
    $rig->source->sql('DELETE FROM named');
    return $rig->runs( 'named', '+0 ~0 -3', 'log', 'and all are found when they are deleted' );
}

sub rechecks {
    my ($rig) = @_;
    $rig->loaded( 'checked', recheck_every => '1 hour' );
    $rig->runs( 'checked', '+0 ~0 -0', 'log', 'a recheck is not due yet' );
    $rig->sql(q{UPDATE tablesync.position SET compared_at = now() - interval '61 min'});
    $rig->run('checked');
    $rig->is( $rig->last_run( 'checked', 'rows_read' ), 5, 'then a run reads all rows' );
    $rig->runs( 'checked', '+0 ~0 -0', 'log', 'once' );
    $rig->loaded( 'behind', mode => 'upsert', cursor => 'id', lookback => '0', recheck_every => '1 hour' );
    $rig->source->sql(q{UPDATE behind SET v = 'unseen' WHERE id = 1});
    $rig->is( $rig->run('behind'), '+0 ~0 -0', 'a cursor misses a change' );
    $rig->sql(q{UPDATE tablesync.position SET compared_at = now() - interval '61 min' WHERE job = 'behind'});
    $rig->is( $rig->run('behind'), '+0 ~1 -0', 'until its recheck is due' );
    $rig->has( $rig->sql(q{SELECT sync_export('checked')}), ['recheck_every'], 'it is exported' );
    return $rig->fails(
        q{SELECT sync_alter_job('checked', recheck_every => '-1 day')},
        [ '22023', 'recheck_every' ],
        'and must be positive'
    );
}

sub bad_rows {
    my ($rig) = @_;
    $rig->sql(q{CREATE TABLE picky (id int PRIMARY KEY, v text CHECK (v <> 'bad'))});
    $rig->loaded( 'picky', on_bad_row => 'set_aside' );
    $rig->source->sql(q{UPDATE picky SET v = 'bad' WHERE id <= 2; UPDATE picky SET v = 'x' WHERE id = 3});
    $rig->runs( 'picky', '+0 ~1 -0', 'log', 'bad rows are set aside' );
    $rig->source->sql('DELETE FROM picky WHERE id = 1');
    $rig->runs( 'picky', '+0 ~0 -1', 'log', 'one is deleted' );
    return $rig->is( $rig->rows( 'sync_rejects', 'key' ), '{"id": 2}', 'and the other stays listed' );
}

sub dropping {
    my ($rig) = @_;
    my $node = $rig->node;
    IPC::Run::run( [ 'pg_dump', '--dbname', $node->connstr( $rig->database ) ], '>', \my $dump );
    $rig->is( ( $dump =~ /CREATE[ ]TABLE[ ]public[.]ours/x && $dump !~ /note_write/x ),
        1, 'a dump has the targets without our trigger' );
    $rig->sql('DROP SERVER src CASCADE; DROP EXTENSION pg_tablesync; DELETE FROM ours');
    return $rig->is( $rig->sql(q{SELECT count(*) FROM pg_trigger WHERE tgrelid = 'ours'::regclass}),
        0, 'and it goes with the extension' );
}

each_log(
    sub {
        my ($rig) = @_;
        $_->($rig)
          for \&costs_what_changed, \&long_lists, \&options, \&lost_runs, \&outside_writes, \&old_snapshot,
          \&write_between_jobs, \&new_delete_mode, \&partitioned_target, \&ddl, \&text_keys,
          \&rechecks, \&bad_rows, \&paused_job, \&dropping;
    }
);
done_testing();
