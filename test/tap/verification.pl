# sync_diff, verify_count and recheck, on every reader.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

sub proofs {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        'CREATE TABLE proof (id int PRIMARY KEY, a int, b int); INSERT INTO proof SELECT n, 0, 0 FROM '
          . $source->series(5) );
    $rig->job( 'proof', mode => 'upsert', cursor => 'id', lookback => 0, verify_count => 'true' );
    $rig->is(
        $rig->sql(q{SELECT count(*) FROM sync_diff('proof') WHERE difference = 'missing'})
          . $rig->sql(q{SELECT to_regclass('proof')}),
        '5',
        'without a target, all rows are missing'
    );
    $rig->run('proof');
    $rig->sql(
        'DELETE FROM proof WHERE id < 3; UPDATE proof SET b = NULL WHERE id = 3; INSERT INTO proof VALUES (0)'
    );
    $rig->is(
        $rig->rows(q{sync_diff('proof')}),
        '{"id": 0}|extra| {"id": 1}|missing| {"id": 2}|missing| {"id": 3}|different|{b}',
        'sync_diff lists each kind of difference'
    );
    $rig->run_fails(
        'proof',
        ['the source has 5 rows, and the target 4'],
        'verify_count gives both numbers'
    );
    $rig->is( $rig->run( 'proof', recheck => 'true' ), '+2 ~1 -0', 'recheck repairs' );

    $rig->sql('CREATE TABLE picky (id int PRIMARY KEY, a int CHECK (a >= 0), b int)');
    $rig->job(
        'picky',
        source => 'src.proof',
        mode => 'upsert',
        cursor => 'b',
        lookback => 0,
        verify_count => 'true',
        on_bad_row => 'set_aside'
    );
    $rig->run('picky');
    $source->sql('UPDATE proof SET a = -1, b = 5 WHERE id = 1; INSERT INTO proof VALUES (-1, 0, -5)');
    $rig->run_fails(
        'picky',
        ['the source has 6 rows, and the target 5'],
        'a bad row with an older copy does not make up for a row that was missed'
    );

    $rig->sql(<<~'SQL');
        CREATE TABLE slow (id int PRIMARY KEY);
        CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
        CREATE TRIGGER wait AFTER INSERT ON slow EXECUTE FUNCTION wait();
        SQL
    $rig->job( 'slow', source => 'src.proof', verify_count => 'true' );
    my $lock = $rig->hold('SELECT pg_advisory_lock(1)');
    my $run = $rig->in_background(q{SELECT status FROM sync_run('slow')});
    $rig->await('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
    $source->sql('INSERT INTO proof VALUES (6, 0, 0)');
    $lock->('SELECT 1');
    $rig->is( $run->(), 'succeeded', 'a row added during the run does not fail verify_count' );
    return;
}

each_reader( \&proofs );

done_testing();
