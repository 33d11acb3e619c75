# Draws the benchmark's headline times as an SVG bar chart. Reads lines of work, our time, rival
# and its time, separated by tabs.

use strict;
use warnings FATAL => 'all';

use List::Util qw(max);

my ( @bars, %seen );
while ( my $line = <> ) {
    chomp $line;
    my ( $work, $ours, $rival, $theirs ) = split /\t/x, $line;
    next if $work !~ /^(?:PostgreSQL|MySQL)\s(?:first|mirror,\s0)/x;
    push @bars, [$work], [ 'pg_tablesync', $ours, '#2563eb' ] if !$seen{$work}++;
    push @bars, [ $rival, $theirs, '#9ca3af' ];
}

my $longest = max( 1, map { $_->[1] // 0 } @bars );
my $height = 22 * @bars + 14;
print
  qq{<svg xmlns="http://www.w3.org/2000/svg" width="680" height="$height" font-family="sans-serif" font-size="13">\n},
  qq{<rect width="680" height="$height" fill="white"/>\n};
for my $row ( 0 .. $#bars ) {
    my ( $label, $time, $colour ) = @{ $bars[$row] };
    my $y = 22 * $row + 22;
    if ( !defined $time ) {
        print qq{<text x="10" y="$y" font-weight="bold">$label</text>\n};
        next;
    }
    my $width = int( 400 * $time / $longest );
    printf
      qq{<text x="200" y="$y" text-anchor="end">$label</text><rect x="210" y="%d" width="$width" height="15" fill="$colour"/>}
      . qq{<text x="%d" y="$y">%.1f s</text>\n}, $y - 12, 216 + $width, $time / 1e6;
}
print "</svg>\n";
