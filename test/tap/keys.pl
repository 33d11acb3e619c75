# Keys, duplicates and unique values, on every reader.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

sub keys_compare {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(<<~'SQL');
        CREATE TABLE raw (id int, v text, m timestamp);
        INSERT INTO raw VALUES (1, 'a', '2024-01-01 10:00'), (1, 'b', '2024-01-01 11:00'), (2, 'c', NULL), (2, 'c', NULL);
        CREATE VIEW twice AS SELECT * FROM raw;
        CREATE TABLE pair (a int, b int);
        INSERT INTO pair VALUES (4, 56), (45, 6);
        CREATE TABLE bag (v text);
        INSERT INTO bag VALUES ('x'), ('x'), ('x'), (NULL);
        SQL
    $rig->job( 'twice', mode => 'upsert', key => 'id', cursor => 'm' );
    $rig->run('twice');
    $rig->is( $rig->rows( 'twice', 'id, v' ),
        '1|b 2|c', 'the greater cursor wins, and equal rows count once' );
    $source->sql(q{UPDATE raw SET m = '2024-01-01 12:00' WHERE id = 1});
    $rig->run_fails( 'twice', [ '21000', '(id)=(1)' ], 'a tie names the key' );
    $rig->is( $rig->rows( 'twice', 'id, v' ), '1|b 2|c', 'and changes nothing' );

    for my $mode (qw(mirror full upsert history)) {
        $rig->job(
            "pair_$mode",
            source => 'src.pair',
            mode => $mode,
            key => 'A, b',
            chunk_size => 1
        );
        $rig->is( $rig->run("pair_$mode"), '+2 ~0 -0', "$mode compares keys as tuples" );
    }
    $source->sql('INSERT INTO pair VALUES (1, NULL)');
    $rig->run_fails(
        "pair_$_",
        [ '23502', 'column "b"', '(a, b)=(1, null)' ],
        "$_ refuses a NULL in the key"
    ) for qw(mirror full upsert history);

    $rig->job('bag');
    $rig->run('bag');
    $source->sql(q{DELETE FROM bag WHERE v = 'x'; INSERT INTO bag VALUES ('x'), ('x')});
    $rig->is( $rig->run('bag') . $rig->rows( 'bag', 'count(*)' ),
        '+0 ~0 -13', 'one of three equal rows goes' );
    return;
}

sub unique_values {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql(
        q{CREATE TABLE seat (id int PRIMARY KEY, code int); INSERT INTO seat VALUES (1, 10), (2, 20), (3, 30)}
    );
    $rig->sql('CREATE TABLE seat (id int PRIMARY KEY, code int CONSTRAINT one_each UNIQUE)');
    $rig->job('seat');
    $rig->run('seat');
    $source->sql('DELETE FROM seat WHERE id = 3; INSERT INTO seat VALUES (4, 30)');
    $rig->is( $rig->run('seat'), '+1 ~0 -1', 'a deleted row frees its unique value' );
    $source->sql('UPDATE seat SET code = 30 - code WHERE id < 3');
    $rig->run_fails( 'seat', [ '23505', 'DEFERRABLE' ], 'a swap fails with a hint' );
    $rig->is( $rig->rows('seat'), '1|10 2|20 4|30', 'and changes nothing' );
    $rig->sql('ALTER TABLE seat DROP CONSTRAINT one_each, ADD UNIQUE (code) DEFERRABLE');
    $rig->is( $rig->run('seat'), '+0 ~2 -0', 'the hint works' );
    return;
}

sub fine_differences {
    my ($rig) = @_;
    my $source = $rig->source;
    my @changes = ( q{t = 'A'}, q{t = 'A '} );
    if ( !$source->is_postgres ) {
        my $json = $source->is_mysql ? 'json' : 'text';
        $source->sql(
            qq{CREATE TABLE odd (id int PRIMARY KEY, j $json, t varchar(9)); INSERT INTO odd VALUES (1, '{"a": 1}', 'a')}
        );
    }
    else {
        $source->sql(
            q{CREATE TABLE odd (id int PRIMARY KEY, j json, x xml, p point, n numeric, t text); INSERT INTO odd VALUES (1, '{"a": 1}', '<a/>', '(1,2)', 1.0, 'a')}
        );
        push @changes, 'n = 1.00', q{x = '<b/>'}, q{p = '(1,3)'};
    }
    my %jobs = ( keyed => [], keyless => [ key => 'none' ], history => [ mode => 'history' ] );
    for my $name ( sort keys %jobs ) {
        $rig->job( "odd_$name", source => 'src.odd', @{ $jobs{$name} } );
        $rig->run("odd_$name");
        $rig->is( $rig->run( "odd_$name", recheck => 'true' ),
            '+0 ~0 -0', "$name writes nothing for types without equality" );
    }
    for my $change ( @changes, q{j = '{"a": 2}'} ) {
        $source->sql("UPDATE odd SET $change");
        $rig->is(
            join( q{, }, map { $rig->run("odd_$_") } sort keys %jobs ),
            '+0 ~1 -0, +0 ~1 -0, +1 ~0 -1',
            "$change arrives"
        );
    }
    return;
}

sub own_operator {
    my ($rig) = @_;
    $rig->source->sql(q{CREATE TABLE cased (id int PRIMARY KEY, v varchar(9)); INSERT INTO cased VALUES (1, 'a')});
    $rig->sql( <<~'SQL' );
        CREATE TABLE cased (id int PRIMARY KEY, v varchar(9));
        CREATE FUNCTION alike(varchar, varchar) RETURNS boolean IMMUTABLE RETURN lower($1) = lower($2);
        CREATE OPERATOR = (leftarg = varchar, rightarg = varchar, function = alike);
        SQL
    $rig->job( 'cased', filter => 'id > 0' );
    $rig->run('cased');
    $rig->source->sql(q{UPDATE cased SET v = 'A'});
    return $rig->is( $rig->run('cased'), '+0 ~1 -0', q{a user's own equality hides no change} );
}

each_reader( sub { keys_compare(@_); unique_values(@_); fine_differences(@_); own_operator(@_) } );
done_testing();
