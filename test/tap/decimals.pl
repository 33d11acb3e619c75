# Random decimals are stored byte for byte as the server's own input function stores them.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader);
use Test::More;

srand( $ENV{TABLESYNC_SEED} // 1 );

# Many are zeros, since those are dropped at both ends.
sub digits {
    my ($most) = @_;
    return join q{}, map { rand() < 0.5 ? 0 : int rand 10 } 1 .. rand( $most + 1 );
}

sub decimal {
    my ( $whole, $scale ) = @_;
    return ( rand() < 0.5 ? q{-} : q{} ) . '0' . digits($whole) . q{.} . digits($scale);
}

sub check_decimals {
    my ($rig) = @_;
    my @sizes = ( [ 9, 0 ], [ 10, 2 ], [ 1, 13 ], [ 19, 18 ] );
    my @types = map { 'decimal(' . ( $_->[0] + $_->[1] ) . ", $_->[1])" } @sizes;
    if ( $rig->source->is_postgres ) {
        push @sizes, [ 80, 80 ], [ 8, 8 ];
        push @types, ('numeric') x 2;
    }
    my $columns = join q{, }, map { "d$_ $types[$_]" } 0 .. $#types;
    my $values = join q{, }, map {
        '(' . join( q{, }, $_, map { decimal( @{$_} ) } @sizes ) . ')'
    } 1 .. 900;
    $rig->source->sql("CREATE TABLE t (id int PRIMARY KEY, $columns); INSERT INTO t VALUES $values");
    $rig->job('t');
    $rig->run('t');

    $rig->sql("CREATE TABLE expected (id int, $columns); INSERT INTO expected VALUES $values");
    return $rig->is(
        $rig->sql('SELECT count(*) FROM t JOIN expected e USING (id) WHERE t *= e'),
        900, 'each has the stored form that the server gives it' );
}

each_reader( \&check_decimals );
done_testing();
