"""Reads the properties, lists and a few structures in an XMP packet."""

from collections.abc import Iterator
from contextlib import suppress
from xml.etree.ElementTree import Element, XMLPullParser

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_PREFIXES = {
    "{http://purl.org/dc/elements/1.1/": "dc",
    "{http://ns.adobe.com/xap/1.0/": "xmp",
    "{http://ns.adobe.com/xap/1.0/mm/": "xmpMM",
    "{http://ns.adobe.com/photoshop/1.0/": "photoshop",
    "{http://ns.adobe.com/tiff/1.0/": "tiff",
    "{http://ns.adobe.com/exif/1.0/": "exif",
    "{http://ns.adobe.com/exif/1.0/aux/": "aux",
    "{http://cipa.jp/exif/1.0/": "exifEX",
    "{http://ns.adobe.com/lightroom/1.0/": "lr",
    "{http://www.digikam.org/ns/1.0/": "digiKam",
    "{http://ns.iview-multimedia.com/mediapro/1.0/": "mediapro",
    "{http://ns.microsoft.com/photo/1.0/": "MicrosoftPhoto",
    "{http://ns.microsoft.com/photo/1.0": "MicrosoftPhoto",
    "{http://ns.microsoft.com/photo/1.2/": "MP",
    "{http://www.metadataworkinggroup.com/schemas/regions/": "mwg-rs",
    "{http://ns.acdsee.com/regions/": "acdsee-rs",
    "{http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/": "Iptc4xmpCore",
    "{http://iptc.org/std/Iptc4xmpExt/2008-02-29/": "Iptc4xmpExt",
}
_STRUCTURES = {
    *("mwg-rs:Regions", "acdsee-rs:Regions", "MP:RegionInfo"),
    *("Iptc4xmpExt:LocationShown", "Iptc4xmpExt:LocationCreated"),
}


def read_xmp(packet: bytes) -> dict[str, list[str]]:
    """The values of each property by its usual name, such as ``dc:title``. A damaged packet has none.

    Of a text in several languages, the default one comes first. The values of a field at any depth in one of
    ``_STRUCTURES`` are listed under a name such as ``mwg-rs:Regions/Name``.
    """
    found: dict[str, list[str]] = {}
    for description in _descriptions(packet):
        properties = [(name, [value]) for name, value in description.attrib.items()]
        for element in description:
            items = sorted(element.iterfind(f"*/{_RDF}li"), key=lambda one: one.get(_LANGUAGE) != "x-default")
            properties.append((element.tag, [_text(one) for one in items or [element]]))
            if (name := _usual_name(element.tag)) in _STRUCTURES:
                for field, value in _fields(element):
                    found.setdefault(f"{name}/{field.rpartition('}')[2]}", []).append(value)
        for name, values in properties:
            found.setdefault(_usual_name(name), values)
    return found


def nested_values(packet: bytes) -> Iterator[tuple[str, str]]:
    """Every value at any depth, with its outermost property: by its usual name, or as ``{namespace}name``."""
    for description in _descriptions(packet):
        found = list(description.attrib.items())
        for element in description:
            for inner in element.iter():
                fields = (value for name, value in inner.items() if not name.startswith((_RDF, _LANGUAGE)))
                found += [(element.tag, value) for value in (inner.text or "", *fields)]
        for name, value in found:
            if value.strip() and not name.startswith(_RDF):
                yield _usual_name(name), value.strip()


def _usual_name(name: str) -> str:
    namespace, _, local = name.partition("}")
    return f"{_PREFIXES[namespace]}:{local}" if namespace in _PREFIXES else name


def _fields(structure: Element) -> Iterator[tuple[str, str]]:
    """A field can be an attribute, an element, or an element with a text for each language."""
    for inner in structure.iter():
        yield from inner.items()
        yield inner.tag, inner.findtext(f"{_RDF}Alt/{_RDF}li") or _text(inner)


def _text(element: Element) -> str:
    """A value with qualifiers lies in ``rdf:value``, which can be an element or an attribute."""
    for holder in (element, *element.iterfind(f"{_RDF}Description")):
        if (value := holder.findtext(f"{_RDF}value", holder.get(f"{_RDF}value"))) is not None:
            return value
    return element.text or ""


def _descriptions(packet: bytes) -> list[Element]:
    """The elements that describe the picture itself. Padding or other bytes may follow them."""
    if b"<!ENTITY" not in packet.replace(b"\0", b""):  # XMP has no entities, which can expand hugely.
        parser: XMLPullParser[Element] = XMLPullParser(["end"])
        with suppress(SyntaxError, ValueError, LookupError):
            parser.feed(packet.lstrip())
            for event in parser.read_events():
                if isinstance(element := event[-1], Element) and element.tag == f"{_RDF}RDF":
                    return element.findall(f"{_RDF}Description")
    return []
