"""A bar chart as SVG."""

LEFT, WIDTH, BAR = 70, 480, 16
SERIES = (("the faster of Slurm's servers", "#8c959f"), ("--mpi-check=bridge", "#0969da"))


def text(x: float, y: float, content: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{content}</text>'


def box(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR - 2}" fill="{colour}"/>'


def draw_chart(bars: list[tuple[str, float, float]]) -> str:
    """Each entry is a label, Slurm's time and ours."""
    scale = WIDTH / max(max(times) for _, *times in bars)
    parts = [text(10, 20, "From srun's start until every rank has every value (nodes x ranks)")]
    for index, (name, colour) in enumerate(SERIES):
        parts += [box(LEFT + 230 * index, 32, BAR, colour), text(LEFT + 230 * index + 22, 44, name)]
    y = 62
    for label, *times in bars:
        parts.append(text(LEFT - 8, y + BAR + 3, label, "end"))
        for (_, colour), value in zip(SERIES, times):
            parts += [box(LEFT, y, value * scale, colour),
                      text(LEFT + value * scale + 6, y + BAR - 4, f"{value:.0f} ms")]
            y += BAR
        y += 10
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="630" height="{y}" '
                      'font-family="sans-serif" font-size="13">',
                      '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
